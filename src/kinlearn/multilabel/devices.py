"""Where, and on how many threads, PyTorch trains."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from kinlearn.core.errors import InputError
from kinlearn.core.parallel import core_count


def choose_device(name: str) -> torch.device:
    """Refuse a device that cannot compute; "auto" is CUDA if it can, and else the CPU."""
    wanted = ("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name
    try:
        ones = torch.ones(2, 2, device=wanted)
        (ones @ ones).sum().item()  # a GPU that this build has no code for still allocates
    except (RuntimeError, AssertionError) as error:
        if name == "auto":
            return torch.device("cpu")
        reason = str(error).splitlines()[0]
        raise InputError(f"The device {name!r} cannot be used ({reason}). Try 'cpu'.") from None
    return ones.device


@contextmanager
def torch_training(n_jobs: int | None = None) -> Iterator[None]:
    """Record gradients whatever mode the caller is in, on at most `n_jobs` threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(min(threads, core_count(n_jobs)))
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
