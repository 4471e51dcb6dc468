"""Trained weights out of a checkpoint folder, and the type that they are trained in."""

from pathlib import Path

import torch
from peft import PeftModel
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from robust_mt.errors import RobustMTError
from robust_mt.models.adapters import set_adapter_weights


def trains_in_half(model: nn.Module) -> bool:
    """`from_pretrained` keeps a checkpoint's half precision, in which most updates would round to nothing."""
    return any(p.requires_grad and p.dtype in (torch.float16, torch.bfloat16) for p in model.parameters())


def load_weights(model: nn.Module, checkpoint: Path) -> None:
    """Copy a checkpoint's weights into `model`, without tying anew, which would overwrite an untied head."""
    try:
        fits = _load(model, checkpoint)
    except (FileNotFoundError, SafetensorError):
        fits = False
    if not fits:
        raise RobustMTError(f"{checkpoint} is damaged, or does not hold the weights of this model.")


def _load(model: nn.Module, checkpoint: Path) -> bool:
    if isinstance(model, PeftModel):
        return set_adapter_weights(model, load_file(checkpoint / "adapter_model.safetensors"))
    # Tied weights are saved under just one of their names.
    own = model.state_dict(keep_vars=True)
    missing = {id(p) for p in model.parameters() if p.requires_grad}
    files = sorted(checkpoint.glob("model*.safetensors"))
    for weights in map(load_file, files):
        if model.load_state_dict(weights, strict=False).unexpected_keys:
            return False
        missing -= {id(own[name]) for name in weights}
    return bool(files) and not missing
