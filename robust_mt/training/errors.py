"""Failures of the machine, told in the user's terms."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from robust_mt.errors import RobustMTError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

# torch, safetensors and tokenizers pass a failed write on as errors of their own, known by these words.
FAILED_WRITE = ("inline_container", "os error")


def _no_room(what: str, error: Exception) -> RobustMTError:
    return RobustMTError(
        f"Could not write {what}: is the disk full? The last complete checkpoint is kept. "
        f"Make room and give the same command again. ({error})"
    )


@contextmanager
def writing(what: str) -> Iterator[None]:
    try:
        yield
    except RobustMTError:
        raise
    except Exception as error:
        if isinstance(error, OSError) or any(words in str(error) for words in FAILED_WRITE):
            raise _no_room(what, error) from None
        raise


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Running out of disk or memory, anywhere in a run."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise _no_room(error.filename or f"to {folder}", error) from None
        raise
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
            raise RobustMTError(
                "Out of memory. The last complete checkpoint is kept, and the same command resumes from it, "
                "also with --gradient-checkpointing added. For a new run, lower --max-tokens and raise "
                "--gradient-accumulation-steps, or train adapters with --lora-rank 16."
            ) from None
        raise


def not_finite(what: str, stage: int, step: int) -> RobustMTError:
    return RobustMTError(
        f"The {what} is no longer finite, at step {step} of stage {stage}. Earlier checkpoints are kept. "
        "Start a new run with a lower --learning-rate, or with --precision fp32."
    )
