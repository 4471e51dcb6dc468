"""How much noise each training step gets: Equation 3 and Algorithm 1 of Miao et al. (2022)."""

from dataclasses import dataclass
from math import sqrt

from robust_mt.errors import unknown
from robust_mt.noise.base import Seed, check_ratio, generator

# The paper refreshes R(t) every 10,000 of 200,000 steps.
REFRESHES = 20

# name: (the bound grows during the stage, the ratio is sampled below the bound)
SCHEDULES = {
    "curriculum": (True, True),
    "fixed-ratio": (False, False),
    "fixed-interval": (False, True),
    "no-sampling": (True, False),
}


@dataclass(frozen=True)
class Curriculum:
    """The paper's schedule, or one of its three ablations. Steps count from 0 in each stage."""

    max_ratio: float
    schedule: str = "curriculum"

    def __post_init__(self) -> None:
        check_ratio(self.max_ratio)
        if self.schedule not in SCHEDULES:
            raise unknown("noise schedule", self.schedule, SCHEDULES)

    def bound(self, step: int, total_steps: int) -> float:
        """R(t) = R_max * sqrt(t / T), with t as it stood at the last refresh. It is 0 before the first."""
        grows, _ = SCHEDULES[self.schedule]
        if not grows:
            return self.max_ratio
        if total_steps < REFRESHES:
            # A refresh falls inside every step. Waiting for its end would leave a one-step stage clean.
            progress = (step + 1) / max(total_steps, 1)
        else:
            progress = step * REFRESHES // total_steps / REFRESHES
        return self.max_ratio * sqrt(min(progress, 1))

    def ratio(self, step: int, total_steps: int, seed: Seed = 0) -> float:
        """r ~ U(0, R(t)): the one ratio of this step."""
        _, samples = SCHEDULES[self.schedule]
        bound = self.bound(step, total_steps)
        return bound * generator(seed, step).random() if samples else bound
