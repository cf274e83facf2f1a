"""Fetching an encoder's files from Hugging Face, once. Only their names leave this machine."""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import tqdm

from kinlearn.core.errors import InputError
from kinlearn.core.progress import track
from kinlearn.features.encoder.source import WEIGHTS

_PATIENCE = 5  # seconds to wait for a first answer
_MEGABYTE = 1_000_000


def fetch(name: str, revision: str | None, filename: str) -> Path | None:
    """Return where a file of a model is, downloading it if need be; None if there is none."""
    try:
        cached = hub.try_to_load_from_cache(name, filename, revision=revision)
        address = hub.hf_hub_url(name, filename, revision=revision)
    except HFValidationError:
        raise InputError(f"The encoder {name!r} is neither a folder nor a model's name.") from None
    if cached:
        return Path(cached) if isinstance(cached, str) else None  # else it is known to be absent
    # The weights are fetched last, so with them at hand a missing file is one the model lacks.
    complete = isinstance(hub.try_to_load_from_cache(name, WEIGHTS, revision=revision), str)
    progress: Any = partial(_Progress, name.rpartition("/")[2])
    try:
        hub.get_hf_file_metadata(address, timeout=_PATIENCE)  # a download would keep retrying
        return Path(hub.hf_hub_download(name, filename, revision=revision, tqdm_class=progress))
    except Exception as error:  # the errors of the hub's HTTP clients share no base class
        absent = isinstance(error, HfHubHTTPError) and error.response.status_code == 404
        if absent or complete:
            return None
        reason = (str(error) or type(error).__name__).splitlines()[0].rstrip(".")
        raise InputError(
            f"The encoder {name!r} could not be downloaded from Hugging Face ({reason})."
        ) from error


class _Progress(tqdm):
    """A silent bar for the hub, which reports whole megabytes as kinlearn's progress."""

    def __init__(self, name: str, total: int = 0, initial: int = 0, desc: str = "", **_: Any):
        super().__init__(total=total, disable=True)
        # A chunked download has a second bar, for the compressed bytes.
        size = 0 if desc.endswith("downloading bytes") else (total or 0) // _MEGABYTE
        self.steps = track(range(size), f"Downloading {name} ({size} MB)" if size else None)
        self.received = 0
        next(self.steps, None)
        self.update(initial)

    def update(self, n: float | None = 1) -> None:
        before, self.received = self.received, self.received + int(n or 0)
        list(islice(self.steps, max(self.received // _MEGABYTE - before // _MEGABYTE, 0)))

    def close(self) -> None:
        self.steps.close()  # type: ignore[attr-defined]
