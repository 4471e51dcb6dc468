"""An optimizer that learns what is new without disturbing what the model already does.

A change to a linear layer alters its output on clean text in proportion to how strongly clean text excites
the input directions that the change reads. `WhitenedAdam` therefore runs Adam in the eigenbasis of each
layer's clean inputs, with small steps along the directions that those fill and large ones along the
directions that they leave free, which is where noised text differs.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

# Wider layers are whitened in independent blocks of inputs, which bounds the time and the memory.
WIDEST_BLOCK = 1024

# An eigenvalue is shrunk to this power. At 0.5, every direction would disturb clean text equally.
POWER = -0.6

# The size of weight for which the learning rate means what it does in Adam.
USUAL_WEIGHT = 0.03


def _blocks(width: int) -> int:
    return next(n for n in range(-(-width // WIDEST_BLOCK), width + 1) if width % n == 0)


def _split(matrix: Tensor, blocks: int) -> Tensor:
    """[rows, inputs] as [blocks, rows, inputs of a block]."""
    return matrix.unflatten(1, (blocks, -1)).transpose(0, 1)


@torch.no_grad()
def input_bases(
    model: nn.Module, trained: set[Tensor], passes: Iterable[Callable[[], Any]], damping: float
) -> dict[str, Tensor]:
    """For each trained linear layer that `passes` run, by its weight's name: its inputs' scaled eigenvectors.

    `damping` is added to eigenvalues of mean 1, and bounds the step along a direction that was never seen.
    """
    names = {parameter: name for name, parameter in model.named_parameters() if parameter in trained}
    moments: dict[str, Tensor] = {}

    def record(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        rows = _split(
            inputs[0].flatten(0, -2).to(torch.promote_types(layer.weight.dtype, torch.float32)),
            _blocks(layer.in_features),
        )
        with torch.autocast(rows.device.type, enabled=False):
            moments[names[layer.weight]] = moments.get(names[layer.weight], 0) + rows.mT @ rows

    layers = [m for m in model.modules() if isinstance(m, nn.Linear) and m.weight in names]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    try:
        for run in passes:
            run()
    finally:
        for hook in hooks:
            hook.remove()

    bases = {}
    for name in list(moments):
        moment = moments.pop(name)
        values, vectors = torch.linalg.eigh(moment if moment.is_cuda else moment.cpu())
        lengths = (values.clamp_min(0) / values.mean().clamp_min(1e-30) + damping) ** POWER
        bases[name] = vectors * (lengths / lengths.square().mean().sqrt())[:, None]
    return bases


def _local(tensor: Any) -> Tensor:
    """FSDP shards a weight by rows, so a shard can be whitened alone."""
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


class WhitenedAdam(torch.optim.Optimizer):
    """AdamW in the coordinates of `input_bases`. Each tensor's steps are in proportion to its size.

    Args:
        dtype: The precision of the two multiplications that change the coordinates.
    """

    def __init__(
        self,
        model: nn.Module,
        bases: dict[str, Tensor],
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        groups = []
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                # Sizes differ 20-fold between T5's matrices. One that starts at zero has no size to go by.
                size = 0 if "lora_B" in name else parameter.detach().square().mean().sqrt().item()
                size = size or USUAL_WEIGHT
                decay = weight_decay if parameter.ndim > 1 else 0.0
                groups.append(
                    {"params": [parameter], "name": name, "scale": size / USUAL_WEIGHT, "weight_decay": decay}
                )
        super().__init__(groups, {"lr": lr, "betas": betas, "eps": eps})
        self._bases, self._dtype = dict(bases), dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            (parameter,) = group["params"]
            if parameter.grad is None:
                continue
            weight, gradient, state = _local(parameter), _local(parameter.grad), self.state[parameter]
            # The basis is a part of the state: the moments mean nothing in another.
            if (basis := state.get("basis", self._bases.pop(group["name"], None))) is not None:
                state["basis"] = basis = basis.to(weight.device, self._dtype)
                weight = _split(weight, len(basis))
                gradient = (_split(gradient, len(basis)).to(self._dtype) @ basis).to(weight.dtype)
            change = self._adam(gradient.contiguous(), state, group)
            if basis is not None:
                change = change.to(self._dtype) @ basis.mT
            if group["weight_decay"]:
                weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.add_(change, alpha=group["lr"] * group["scale"])

    @staticmethod
    def _adam(gradient: Tensor, state: dict[str, Any], group: dict[str, Any]) -> Tensor:
        """Adam's step at a learning rate of 1, from torch's fused kernel."""
        if "step" not in state:
            state.update(step=0, exp_avg=torch.zeros_like(gradient), exp_avg_sq=torch.zeros_like(gradient))
        change = torch.zeros_like(gradient)
        adam(
            [change],
            [gradient],
            [state["exp_avg"]],
            [state["exp_avg_sq"]],
            [],
            [torch.full((), state["step"], dtype=torch.float32, device=gradient.device)],
            fused=True,
            lr=1.0,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            eps=group["eps"],
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )
        state["step"] += 1
        return change
