"""AdvGen's recipe keys. Imports no torch."""

from dataclasses import dataclass


@dataclass
class AdvGenSettings:
    pass
