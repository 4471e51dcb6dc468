"""Terms over hidden states. Each is summed over target tokens, so that it adds up with the others."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from robust_mt.models.network import Head


@dataclass(frozen=True)
class View:
    """What a model made of one version of the sources."""

    encoder_states: Tensor  # [sentences, positions, width]
    source_mask: Tensor  # [sentences, positions]
    decoder_states: Tensor  # [real target tokens, width], as the head reads them
    output_scale: float  # what the model has multiplied those by
    target_lengths: Tensor  # [sentences]
    head: Head | None = None  # None if `decoder_states` are the logits

    def pooled(self) -> Tensor:
        return masked_mean(self.encoder_states, self.source_mask[..., None])


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(1) / mask.sum(1)


def encoder_mse(a: View, b: View) -> Tensor:
    """Mean squared error of the mean encoder outputs (Passban et al. 2021); pooled, since lengths differ."""
    return ((a.pooled() - b.pooled()).square().mean(-1) * a.target_lengths).sum()


def decoder_mse(a: View, b: View) -> Tensor:
    """Mean squared error of the decoder's last hidden states."""
    return (a.decoder_states - b.decoder_states).square().mean(-1).sum() / a.output_scale**2


def encoder_match(a: View, b: View) -> Tensor:
    """Cosine distance from each encoder state of one view to its nearest in the other, in both directions."""
    with torch.autocast(a.source_mask.device.type, enabled=False):
        distance = 1 - normalize(a.encoder_states, dim=-1) @ normalize(b.encoder_states, dim=-1).mT
    real = a.source_mask[:, :, None] * b.source_mask[:, None, :]
    distance = distance.masked_fill(real == 0, 2)
    both = masked_mean(distance.amin(2), a.source_mask) + masked_mean(distance.amin(1), b.source_mask)
    return (both / 2 * a.target_lengths).sum()


STATE_TERMS: dict[str, Callable[..., Tensor]] = {
    "encoder_mse": encoder_mse,
    "decoder_mse": decoder_mse,
    "encoder_match": encoder_match,
}
