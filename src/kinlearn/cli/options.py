"""Arguments and flags that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from kinlearn.core.errors import InputError
from kinlearn.core.writing import check_output

if TYPE_CHECKING:
    from kinlearn.io.source import FileOptions


def flag(help: str, metavar: str | None = None, *names: str, **settings: Any) -> Any:
    """Describe an option."""
    return Option(*names, help=help, metavar=metavar, show_default=False, **settings)


Data = Annotated[str, Argument(metavar="DATA", help="A data file, or - for standard input.")]
DataFiles = Annotated[
    list[str], Argument(metavar="DATA...", help="Data files, or - for standard input.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from `kinlearn train`.")]
Ids = Annotated[list[str] | None, flag("A column to copy to the output.", "COL", "--id")]
Labels = Annotated[
    list[str] | None,
    flag("The label column; repeat it, or write 'tag_*', for one column per label.", "COL"),
]
Optimize = Annotated[
    Literal["micro_f1", "macro_f1", "exact_match"] | None,
    flag("The score that the choice of labels aims at.  [default: micro_f1]"),
]
Seed = Annotated[
    int, Option(help="The same seed gives the same result.", metavar="N", min=0, max=2**32 - 1)
]
Json = Annotated[bool, flag("Print JSON.", None, "--json")]


@dataclass
class ColumnFlags:
    """What the columns of a training file are for; `read_dataset`'s arguments."""

    label: Labels = None
    text: Annotated[list[str] | None, flag("A column of free text.", "COL")] = None
    category: Annotated[list[str] | None, flag("A column of categories.", "COL")] = None
    number: Annotated[list[str] | None, flag("A column of numbers.", "COL")] = None
    date: Annotated[list[str] | None, flag("A column of dates.", "COL")] = None
    ignore: Annotated[list[str] | None, flag("A column to leave out.", "COL")] = None
    id: Annotated[list[str] | None, flag("The column that names the rows.", "COL")] = None
    group: Annotated[
        list[str] | None, flag("Rows with the same value here are held out together.", "COL")
    ] = None
    time: Annotated[list[str] | None, flag("Validate on the rows that are latest here.", "COL")] = (
        None
    )

    def settings(self) -> dict[str, Any]:
        """Return `read_dataset`'s arguments."""
        settings = asdict(self)
        for name in ("id", "group", "time"):
            if len(columns := settings[name] or [None]) > 1:
                raise InputError(f"--{name} takes one column here; got {len(columns)}.")
            settings[name] = columns[0]
        return settings


@dataclass
class EncoderFlags:
    """How text is read."""

    effort: Annotated[
        Literal["auto", "fast", "best"] | None,
        flag("fast: words alone; best: whatever helps, in minutes.  [default: auto]"),
    ] = None
    encoder: Annotated[str | None, flag("A Hugging Face model, or a folder.", "NAME")] = None


@dataclass
class FileFlags:
    """What settles an ambiguous file; the fields of `FileOptions`."""

    input_format: Annotated[
        str | None, flag("csv, xlsx, json, parquet, arff, libsvm, npy or text.", "NAME")
    ] = None
    encoding: Annotated[str | None, flag("Such as utf-8, cp932 or cp1252.", "NAME")] = None
    separator: Annotated[str | None, flag("What separates cells, or 'tab'.", "CHAR")] = None
    decimal: Annotated[str | None, flag("The decimal mark: '.' or ','.", "CHAR")] = None
    header_line: Annotated[
        int | None, flag("The line with the column names; 0 if there is none.", "N", min=0)
    ] = None
    date_order: Annotated[Literal["dmy", "mdy"] | None, flag("What 01/02/2024 means.")] = None
    first_index: Annotated[int | None, flag("LIBSVM's first index.", "0|1", min=0, max=1)] = None
    sheet: Annotated[str | None, flag("The sheet of a workbook.", "NAME")] = None
    label_separator: Annotated[
        str | None, flag("What separates labels in a cell, or 'none'.", "CHAR")
    ] = None
    blank: Annotated[
        Literal["skip", "none"] | None, flag("A blank label cell: not labelled yet, or no label.")
    ] = None

    def options(self) -> "FileOptions":
        """Return the flags as the readers take them."""
        from kinlearn.io.source import FileOptions

        return FileOptions(**asdict(self))


@dataclass
class DecisionFlags:
    """How probabilities become labels."""

    optimize: Optimize = None
    top_k: Annotated[int | None, flag("Give each row its K likeliest labels.", "K", min=1)] = None
    threshold: Annotated[
        list[str] | None,
        flag("Give the labels at least this likely; LABEL=P sets one label's.", "P"),
    ] = None
    min_precision: Annotated[
        float | None,
        flag("Answer only rows that are right at this rate; mark the rest.", "P", min=0, max=1),
    ] = None
    min_recall: Annotated[
        list[str] | None, flag("Find this share of a label's rows.", "LABEL=R")
    ] = None

    def settings(self) -> dict[str, Any]:
        """Return the flags that were given, as `predict`'s arguments."""
        settings = given(self)
        if self.threshold:
            one = len(self.threshold) == 1 and "=" not in self.threshold[0]
            settings["threshold"] = (
                _number("--threshold", self.threshold[0])
                if one
                else by_label("--threshold", self.threshold)
            )
        return settings | (
            {"min_recall": by_label("--min-recall", self.min_recall)} if self.min_recall else {}
        )


@dataclass
class OutputFlags:
    """Where result rows go."""

    output: Annotated[
        Path | None, flag("Write here, and not to standard output.", "FILE", "--output", "-o")
    ] = None
    format: Annotated[
        Literal["csv", "jsonl", "xlsx", "parquet"] | None,
        flag("By default the output's extension, or else csv."),
    ] = None

    def check(self, inputs: Iterable[str | Path | None]) -> str:
        """Refuse an output that cannot be written, and return the format."""
        if self.output:
            check_target_file(self.output, inputs)
        from kinlearn.io.results import choose_format

        return choose_format(self.format, self.output)


@dataclass
class WorkFlags:
    """Where the work runs."""

    jobs: Annotated[int | None, flag("Cores to use.  [default: all]", "N", min=1)] = None
    scheduler: Annotated[str | None, flag("Run on this Dask cluster.", "ADDRESS")] = None


def given(flags: Any) -> dict[str, Any]:
    """Return those of a group's flags that were given."""
    return {name: value for name, value in asdict(flags).items() if value not in (None, [])}


def by_label(name: str, pairs: list[str] | None) -> dict[str, float] | None:
    """Read the LABEL=NUMBER values of a repeated flag."""
    if wrong := [pair for pair in pairs or () if "=" not in pair]:
        raise InputError(f"{name} needs LABEL=NUMBER; got {wrong[0]!r}.")
    parts = (pair.rpartition("=") for pair in pairs or ())
    return {label: _number(name, number) for label, _, number in parts} or None


def check_target_file(path: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse to write over an input, or over the label file beside one."""
    inputs = list(inputs)
    if path.suffix == ".xml" or path.is_symlink():
        from kinlearn.io.arff import label_file

        inputs += [label_file(Path(name)) for name in inputs if name]
    check_output(path, inputs)


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name} needs a number; got {text!r}.") from None


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter of a command as that class's fields."""
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in declared if is_dataclass(p.annotation)}
    parameters = [p for p in declared if p.name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    gather.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gather
