"""Sharing work, and its failures, between the processes of a distributed run."""

import atexit
import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from robust_mt.errors import RobustMTError

T = TypeVar("T")

# Marks an error that every process is raising, so that an enclosing block does not wait again.
_SHARED = "known_to_all_processes"


def _leave_group() -> None:
    gc.collect()
    PartialState().destroy_process_group()


@cache
def _leave_group_at_exit() -> None:
    """A thread of gloo that is still freeing a tensor when Python shuts down aborts the process.

    An NCCL group is left alone: after a crash, leaving it could wait for the other processes.
    """
    if PartialState().backend == "gloo":
        atexit.register(_leave_group)


@contextmanager
def failing_on_all_ranks() -> Iterator[None]:
    """All processes leave this block together. If one fails all do, so none is left waiting for it.

    Within the block, processes may meet only at the end of another such block.
    """
    state = PartialState()
    if state.num_processes == 1:
        yield
        return
    _leave_group_at_exit()
    failure, reason = None, ""
    try:
        yield
    except Exception as error:
        if hasattr(error, _SHARED):
            raise
        failure = error
        reason = (
            str(error) if isinstance(error, RobustMTError) else f"Process {state.process_index}: {error!r}"
        )
    if reason := next(filter(None, gather_object([reason])), ""):
        failure = failure or RobustMTError(reason)
        setattr(failure, _SHARED, True)
        raise failure


def across_processes(work: Callable[[list[Any]], list[Any]], items: Sequence[Any]) -> list[Any]:
    """`work(items)` on every process, with each item worked on by exactly one of them."""
    state = PartialState()
    share = list(items[state.process_index :: state.num_processes])
    with failing_on_all_ranks():
        done = work(share) if share else []
    results: list[Any] = [None] * len(items)
    for rank, part in enumerate(gather_object([done])):
        results[rank :: state.num_processes] = part
    return results


def on_main(work: Callable[..., T], *args: Any) -> T:
    """Run `work` on the main process alone. The others wait, and get its result or its failure."""
    with failing_on_all_ranks():
        result = work(*args) if PartialState().is_main_process else None
    return broadcast_object_list([result])[0]
