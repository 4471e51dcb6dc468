"""AdvGen: doubly adversarial inputs (Cheng, Jiang and Macherey, ACL 2019)."""

from typing import TYPE_CHECKING

from robust_mt.config.advgen import AdvGenSettings
from robust_mt.lazy import on_demand

if TYPE_CHECKING:
    from robust_mt.advgen.attack import AdversarialNoise
    from robust_mt.advgen.collator import AdvGenCollator
    from robust_mt.advgen.hook import AdvGen

__all__ = ["AdvGen", "AdvGenCollator", "AdvGenSettings", "AdversarialNoise"]
__getattr__ = on_demand(
    __name__,
    {"AdvGen": "advgen.hook", "AdvGenCollator": "advgen.collator", "AdversarialNoise": "advgen.attack"},
)
