"""Averaging with the original weights (Wortsman et al. 2022), which undoes more drift than learning."""

from typing import Any

import torch
from torch import nn
from transformers import TrainerCallback


class AverageWithOriginal(TrainerCallback):
    """After a stage's last step, and before it is validated, moves the weights `share` of the way back."""

    def __init__(self, model: nn.Module, original: nn.Module, share: float) -> None:
        self.model, self.original, self.share = model, original, share

    @torch.no_grad()
    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step < state.max_steps or not self.share:
            return
        originals = dict(self.original.named_parameters())
        weight: Any
        for name, weight in self.model.named_parameters():
            if "lora_B" in name:
                weight.mul_(1 - self.share)
            elif weight.requires_grad and name in originals:
                start = originals[name].to(weight.device)
                if hasattr(weight, "device_mesh"):
                    from torch.distributed.tensor import distribute_tensor

                    start = distribute_tensor(
                        start, weight.device_mesh, weight.placements, src_data_rank=None
                    )
                weight.lerp_(start, self.share)
