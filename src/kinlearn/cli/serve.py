"""``kinlearn serve``."""

import warnings
from typing import Annotated

from typer import Option

from kinlearn.cli.apply import load_model
from kinlearn.cli.console import say
from kinlearn.cli.options import DecisionFlags, ModelFile
from kinlearn.core.errors import InputError


def serve(
    model: ModelFile,
    decision: DecisionFlags,
    host: Annotated[str, Option(help="The address to listen on.", metavar="H")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes a free one.", metavar="N", min=0, max=65535)] = 8000,
) -> None:
    """Answer POST /predict over HTTP.

    The decision flags are defaults, which a request may replace.
    """
    try:
        import uvicorn

        from kinlearn.cli.server import build_app
    except ImportError:
        raise InputError('serve needs FastAPI: run pip install ".[serve]" in the clone.') from None
    import socket

    from kinlearn.jobs.evaluate import require_classifier
    from kinlearn.storage.probe import sample_rows

    fitted, settings = require_classifier(load_model(model)), decision.settings()
    fitted.decide(sample_rows(fitted.columns_), **settings)  # checks the flags, and warms up
    warnings.simplefilter("ignore")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    say(f"Serving {model} at {address}/predict; its documentation is at {address}/docs.")
    config = uvicorn.Config(build_app(fitted, settings), access_log=False, log_level="warning")
    uvicorn.Server(config).run([listener])
