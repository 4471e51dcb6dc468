"""The faster kind of attention for sentences, and masks that are made without waiting for the device."""

from contextlib import ExitStack
from typing import Any

from torch import Tensor

from robust_mt.speedups import enabled


def implementation(stack: Any) -> str:
    return stack.config._attn_implementation


def eager_attention(*stacks: Any) -> ExitStack:
    """Use plain attention in these encoders and decoders, until the stack that this returns is closed."""
    undo = ExitStack()
    for stack in stacks:
        if (usual := implementation(stack)) != "eager":
            undo.callback(stack.set_attn_implementation, usual)
            stack.set_attn_implementation("eager")
    return undo


def ready_mask(visible: Tensor, stack: Any) -> Tensor | None:
    """`visible` as this stack's attention takes it, or None where that is not known.

    In making masks itself, Transformers waits for the device to see whether they hide anything.
    """
    if not enabled() or (kind := implementation(stack)) not in ("sdpa", "eager"):
        return None
    return visible.bool() if kind == "sdpa" else visible.to(stack.dtype).log()
