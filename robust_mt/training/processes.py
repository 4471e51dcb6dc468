"""Sharing work between the processes of a distributed run."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from robust_mt.errors import RobustMTError

T = TypeVar("T")


def across_processes(work: Callable[[list[Any]], list[Any]], items: Sequence[Any]) -> list[Any]:
    """`work(items)` on every process, with each item worked on by exactly one of them."""
    state = PartialState()
    share = list(items[state.process_index :: state.num_processes])
    results: list[Any] = [None] * len(items)
    for rank, part in enumerate(gather_object([work(share) if share else []])):
        results[rank :: state.num_processes] = part
    return results


def on_main(work: Callable[..., T], *args: Any) -> T:
    """Run `work` on the main process alone. The others wait, and get its result or its refusal."""
    state = PartialState()
    if state.num_processes == 1:
        return work(*args)
    outcome: list[Any] = [None, None]
    if state.is_main_process:
        try:
            outcome[0] = work(*args)
        except (RobustMTError, OSError) as error:
            outcome[1] = error
    result, failure = broadcast_object_list(outcome)
    if failure:
        raise failure
    return result
