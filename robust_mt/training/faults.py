"""Failures of the machine, told in the user's terms."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from safetensors import SafetensorError

from robust_mt.errors import RobustMTError


@contextmanager
def writing(what: str) -> Iterator[None]:
    """torch and safetensors each report a full disk with an error of their own."""
    try:
        yield
    except (OSError, SafetensorError, RuntimeError) as error:
        # torch.save hides the system's error behind a complaint about positions in its archive.
        if isinstance(error, RuntimeError) and "inline_container" not in str(error):
            raise
        raise RobustMTError(
            f"Could not write {what}: is the disk full? The last complete checkpoint is kept. "
            f"Make room and give the same command again. ({error})"
        ) from None


@contextmanager
def memory_advice() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(
            error
        ):
            raise
        raise RobustMTError(
            "Out of memory. The last complete checkpoint is kept, and the same command resumes from it, also "
            "with --gradient-checkpointing added. For a new run, lower --max-tokens and raise "
            "--gradient-accumulation-steps, or train adapters with --lora-rank 16."
        ) from None
