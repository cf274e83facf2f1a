"""The ``kinlearn`` command. Each command imports its libraries itself, so --help is instant."""

import gc
import glob
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

import kinlearn
from kinlearn.cli.apply import explain, neighbors, predict, transform
from kinlearn.cli.compare import compare
from kinlearn.cli.console import say
from kinlearn.cli.demo import demo
from kinlearn.cli.evaluate import evaluate
from kinlearn.cli.loop import audit, suggest
from kinlearn.cli.options import with_flag_groups
from kinlearn.cli.report import report
from kinlearn.cli.serve import serve
from kinlearn.cli.train import train
from kinlearn.core.errors import InputError

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    *(demo, train, predict, evaluate, audit, suggest, serve),
    *(compare, report, explain, neighbors, transform),
):
    app.command()(with_flag_groups(command))


@app.callback(invoke_without_command=True)
def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Learn what is related in labelled data, and classify with it.

    \b
      kinlearn train tickets.csv -o tickets.kin
      kinlearn predict tickets.kin new.csv
    """
    if version or not context.invoked_subcommand:
        typer.echo(f"kinlearn {kinlearn.__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code: 2 for a user's mistake, 130 after Ctrl-C."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            return app(list(arguments), prog_name="kinlearn", standalone_mode=False) or 0
        except typer.TyperException as error:
            message = f"{error.format_message()} See --help."
        except InputError as error:
            message = str(error)
        except MemoryError:
            message = "The machine ran out of memory. Use fewer rows or columns."
        except OSError as error:
            message = f"{error.filename or 'Standard output'}: {error.strerror or error}."
    say(f"Error: {' '.join(message.splitlines())}")
    return 2


def expand_wildcards(arguments: Sequence[str]) -> list[str]:
    """Do for file names what Windows' shells leave undone. A flag's value, as in 'tag_*', stays."""
    commands: Any = typer.main.get_command(app)
    command = commands.commands.get(arguments[0]) if arguments else None
    valued = (
        {name for p in command.params if not getattr(p, "is_flag", True) for name in p.opts}
        if command
        else set()
    )
    expanded: list[str] = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        is_file = before not in valued and not word.startswith("-") and not Path(word).exists()
        expanded += (is_file and sorted(glob.glob(word))) or [word]  # noqa: PTH207
    return expanded


def main() -> NoReturn:
    """Run the command line."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # others would only spin, from import on
    signal.signal(signal.SIGTERM, _leave)  # unwinding removes half-written files
    sys.unraisablehook = _repeat_lost_stop
    gc.set_threshold(1_000_000)  # imports and rows are millions of objects, hardly any in a cycle
    stdout: Any = sys.stdout
    stdout.reconfigure(encoding="utf-8", errors="replace")
    code = run(expand_wildcards(sys.argv[1:]) if os.name == "nt" else sys.argv[1:])
    if code:  # whatever is left could only fail to be written, noisily, as Python ends
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
    gc.freeze()  # or Python would search all those objects for cycles, several times, as it ends
    sys.exit(code)


def _leave(number: int, frame: object) -> NoReturn:
    sys.exit(128 + number)


def _repeat_lost_stop(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a stop that arrives inside a finaliser or a C callback, so send it again."""
    number = {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}.get(lost.exc_type)
    if number is None:
        sys.__unraisablehook__(lost)
    else:
        threading.Timer(0.02, signal.raise_signal, [number]).start()
