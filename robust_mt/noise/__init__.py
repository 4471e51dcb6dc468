"""Text in, noised text out: operations, presets and the curriculum. Imports no torch."""

from robust_mt.noise.base import Noise
from robust_mt.noise.curriculum import Curriculum
from robust_mt.noise.fitting import fit_noise
from robust_mt.noise.loading import load_noise, register_operation

__all__ = ["Curriculum", "Noise", "fit_noise", "load_noise", "register_operation"]
