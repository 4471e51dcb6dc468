"""The invariance term of adversarial stability training (Cheng et al. 2018)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from robust_mt.losses.state_terms import View

WIDTHS, FILTERS = (3, 4, 5), 128


class Discriminator(nn.Module):
    """Tells two views apart by their encoder states. The encoder gets its gradient reversed."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Conv1d(width, FILTERS, size) for size in WIDTHS)
        self.output = nn.Linear(FILTERS * len(WIDTHS), 1)

    def logits(self, view: View) -> Tensor:
        """A window starts at each real position, and reads zeros past the sentence's end."""
        reversed_gradient = 2 * view.encoder_states.detach() - view.encoder_states
        states, mask = (reversed_gradient * view.source_mask[..., None]).mT, view.source_mask[:, None]
        features = (
            (convolve(pad(states, (0, size - 1))).relu() * mask).amax(2)
            for size, convolve in zip(WIDTHS, self.convolutions, strict=True)
        )
        return self.output(torch.cat(list(features), 1))

    def forward(self, a: View, b: View) -> Tensor:
        """`-log D(a) - log(1 - D(b))`, summed over sentences."""
        return softplus(-self.logits(a)).sum() + softplus(self.logits(b)).sum()
