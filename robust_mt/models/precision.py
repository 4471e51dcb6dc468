"""The fastest arithmetic that is safe for a model on a device."""

from typing import Literal

import torch
from transformers import PreTrainedModel

from robust_mt.models.direction import T5_FAMILY

AUTOCAST_TYPES = {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}

# Trained in bfloat16, with activations beyond the range of float16.
OVERFLOW_IN_FP16 = T5_FAMILY | {"switch_transformers", "t5gemma", "t5gemma2"}


def choose_precision(model: PreTrainedModel, device: torch.device | str) -> Literal["fp32", "bf16", "fp16"]:
    """Half precision only where the hardware has it: emulated bfloat16 is slower than float32."""
    device = torch.device(device)
    if device.type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return "bf16"
        return "fp32" if model.config.model_type in OVERFLOW_IN_FP16 else "fp16"
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        features = torch.cpu.get_capabilities()
        if features.get("avx512_bf16") or features.get("amx_bf16"):
            return "bf16"
    return "fp32"
