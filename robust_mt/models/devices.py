"""The device that a model runs on."""

import torch

from robust_mt.errors import RobustMTError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The device of this name, which must exist. By default, the GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    count = torch.cuda.device_count()
    known = ["cpu", *["cuda"] * bool(count), *(f"cuda:{index}" for index in range(count))]
    if str(name).lower() not in known:
        raise RobustMTError(f"There is no device {name} here. Choose from: {', '.join(known)}.")
    return torch.device(str(name).lower())
