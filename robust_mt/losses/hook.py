"""All that the trainer knows about a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

from robust_mt.models.network import Network

if TYPE_CHECKING:
    from transformers import Trainer

# The file in a checkpoint that holds `LossHook.weights`.
HOOK_WEIGHTS = "loss_hook.safetensors"

Batch = dict[str, Any]

# Sums over the batch's target tokens. "loss" is trained on; every other entry is only logged.
Losses = dict[str, Tensor]


class LossHook(ABC):
    # Weights of the hook's own. The trainer optimizes, synchronises and checkpoints them with the model's,
    # but they are no part of the saved model.
    weights: nn.Module | None = None

    def prepare(self, trainer: "Trainer", restored: bool) -> None:  # noqa: B027
        """Called before training, with the model on its device and not yet wrapped.

        `restored` says that `weights` come from a checkpoint.
        """

    @abstractmethod
    def passes(self, network: Network, batch: Batch) -> Sequence[Callable[[], Losses]]:
        """The forward passes of one batch.

        The trainer's `compute_loss` calls each under autocast, inside the distributed wrapper. Its
        backward pass runs before the next is called, so a pass can read gradients that an earlier one left.
        """


def at_targets(states: Tensor, batch: Batch) -> Tensor:
    """Drop the padding from a [sentences, positions, ...] tensor, without waiting for the device."""
    return states.flatten(0, 1).index_select(0, batch["target_positions"])
