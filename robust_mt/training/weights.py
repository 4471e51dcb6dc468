"""Trained weights in and out of a checkpoint folder."""

from pathlib import Path

from peft import PeftModel, set_peft_model_state_dict
from safetensors.torch import load_file
from torch import nn

from robust_mt.errors import RobustMTError

HOOK_WEIGHTS = "loss_hook.safetensors"


def load_weights(model: nn.Module, checkpoint: Path) -> None:
    """Copy a checkpoint's weights into `model`. Nothing is tied anew, which would overwrite an untied head."""
    if isinstance(model, PeftModel):
        set_peft_model_state_dict(model, load_file(checkpoint / "adapter_model.safetensors"))
        return
    shards = sorted(checkpoint.glob("model*.safetensors"))
    if not shards or any(model.load_state_dict(load_file(s), strict=False).unexpected_keys for s in shards):
        raise RobustMTError(f"{checkpoint} does not hold weights for this model.")
