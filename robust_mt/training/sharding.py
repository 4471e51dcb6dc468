"""FSDP2: the launches that can work, and a sharded model's weights made whole."""

import copy
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from robust_mt.errors import RobustMTError
from robust_mt.models.weights import load_weights

logger = logging.getLogger(__name__)

ADVICE = "Launch with one of the files in recipes/accelerate/; fsdp.yaml shards a model."

OTHER_ENGINES = {
    "ACCELERATE_USE_DEEPSPEED": "DeepSpeed",
    "ACCELERATE_USE_MEGATRON_LM": "Megatron-LM",
    "ACCELERATE_USE_PARALLELISM_CONFIG": "tensor, context or sequence parallelism",
}

# FSDP's options by their name in `fsdp_config`: the launcher's variable, and why the option must be off.
FSDP_OPTIONS = {
    "cpu_ram_efficient_loading": ("FSDP_CPU_RAM_EFFICIENT_LOADING", "every process needs the whole original"),
    "cpu_offload": ("FSDP_OFFLOAD_PARAMS", "weights are gathered on the device, to validate and save them"),
    "activation_checkpointing": (
        "FSDP_ACTIVATION_CHECKPOINTING",
        "it recomputes with other dropout masks, which --gradient-checkpointing does not",
    ),
}


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("true", "1")


def check_engine(args: Any) -> None:
    """Refuse an engine that would hide weights from the loss, before Transformers tries to import it."""
    asked = {"DeepSpeed": args.deepspeed, "a parallelism_config": args.parallelism_config}
    for name in [n for n, v in asked.items() if v] + [n for v, n in OTHER_ENGINES.items() if _is_on(v)]:
        raise RobustMTError(f"Training cannot use {name}. {ADVICE}")


def check_fsdp(args: Any) -> None:
    """Refuse the FSDP settings that cannot work, whether the arguments or the launcher ask for them."""
    if not (args.fsdp or _is_on("ACCELERATE_USE_FSDP")):
        return
    given = args.fsdp_plugin_args or {}
    if int(given.get("fsdp_version", os.environ.get("FSDP_VERSION", 1))) != 2:
        raise RobustMTError(f"Training cannot use FSDP1: set fsdp_version to 2. {ADVICE}")
    for option, (variable, reason) in FSDP_OPTIONS.items():
        if given.get(option, _is_on(variable)):
            name = option if option in given else variable.lower()
            raise RobustMTError(f"Set FSDP's {name} to false: {reason}.")
    if given.get("auto_wrap_policy", os.environ.get("FSDP_AUTO_WRAP_POLICY")) == "SIZE_BASED_WRAP":
        raise RobustMTError(
            "Set FSDP's wrap policy to TRANSFORMER_BASED_WRAP: sizes would part tied weights."
        )
    if args.fsdp and args.world_size == 1:
        raise RobustMTError("FSDP needs several processes. Start them with `accelerate launch`.")


def _copy_with(model: nn.Module, weight: Callable[[str, Tensor], Tensor]) -> nn.Module:
    """A copy with other weights. Those that are tied stay so."""
    named = model.named_parameters()
    return copy.deepcopy(model, {id(p): nn.Parameter(weight(name, p), p.requires_grad) for name, p in named})


def whole(weight: Tensor, device: torch.device | str) -> Tensor:
    """Every process must call this, for the same weights in the same order."""
    weight = weight.detach()
    return (weight.full_tensor() if hasattr(weight, "full_tensor") else weight).to(device)


class Shards:
    """A model that accelerate is to shard. Validation, saving and loading use a plain copy of it.

    Decoding with the shards would gather every layer for every token, and hang as soon as one process had
    less to decode than another.
    """

    def __init__(self, model: nn.Module, root: nn.Module) -> None:
        self.model, self.root = model, root
        self._outline = _copy_with(model, lambda _, weight: weight.detach().to("meta"))

    def configure(self, plugin: Any) -> None:
        from torch.distributed.fsdp import MixedPrecisionPolicy

        # Autocast sets the precision, as it does without FSDP. FSDP's own casting would round the loss too.
        plugin.mixed_precision_policy = MixedPrecisionPolicy()
        for module in self.model.modules():
            if vars(module).get("layerdrop"):
                logger.info("LayerDrop is off under FSDP, where all processes must run the same layers.")
                vars(module)["layerdrop"] = 0.0
        plugin.set_auto_wrap_policy(self.model)

    def gathered(self, device: torch.device | str) -> nn.Module:
        """A plain model with the present weights. Every process must call this."""
        return _copy_with(self._outline, lambda name, _: whole(self.model.get_parameter(name), device)).to(
            device
        )

    def load(self, checkpoint: Path) -> None:
        from torch.distributed.tensor import distribute_tensor

        plain = self.gathered("cpu")
        load_weights(plain, checkpoint)
        # A forward pass with no backward pass leaves the root's group whole.
        self.root.reshard()  # type: ignore[operator]
        for name, weight in plain.named_parameters():
            shard: Any = self.model.get_parameter(name)
            own = distribute_tensor(weight.detach(), shard.device_mesh, shard.placements, src_data_rank=None)
            with torch.no_grad():
                shard.copy_(own)
