"""AdvGen: doubly adversarial inputs (Cheng, Jiang and Macherey, ACL 2019)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robust_mt.advgen.settings import AdvGenSettings

if TYPE_CHECKING:
    from robust_mt.advgen.attack import AdversarialNoise
    from robust_mt.advgen.collator import AdvGenCollator
    from robust_mt.advgen.hook import AdvGen

__all__ = ["AdvGen", "AdvGenCollator", "AdvGenSettings", "AdversarialNoise"]
_NEED_TORCH = {"AdvGen": "hook", "AdvGenCollator": "collator", "AdversarialNoise": "attack"}


def __getattr__(name: str) -> Any:
    if module := _NEED_TORCH.get(name):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
