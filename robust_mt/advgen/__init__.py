"""AdvGen: doubly adversarial inputs (Cheng, Jiang and Macherey, ACL 2019)."""

from robust_mt.advgen.attack import AdversarialNoise
from robust_mt.advgen.collator import AdvGenCollator
from robust_mt.advgen.hook import AdvGen
from robust_mt.config.advgen import AdvGenSettings

__all__ = ["AdvGen", "AdvGenCollator", "AdvGenSettings", "AdversarialNoise"]
