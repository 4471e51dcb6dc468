"""Whether a system fails a check more often than the first does, beyond chance."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

from robust_mt.evaluation.bootstrap import LEVEL, MIN_DIFFERENT


def sign_test(wins: int, losses: int) -> float:
    """The chance of at least this many `wins`, if either is as likely: McNemar's exact test, one-sided."""
    total = wins + losses
    top = math.lgamma(total + 1) - total * math.log(2)
    terms = (math.exp(top - math.lgamma(k + 1) - math.lgamma(total - k + 1)) for k in range(wins, total + 1))
    return min(math.fsum(terms), 1.0) if wins else 1.0


def mean_test(values: Sequence[float], limit: float) -> float:
    """The chance of a mean this far over `limit`, if the true one is at the limit."""
    if len(values) < MIN_DIFFERENT:
        return 1.0
    error = stdev(values) / math.sqrt(len(values))
    return NormalDist(fmean(values), max(error, 1e-9)).cdf(limit)


def holm(p_values: Sequence[float], floors: Sequence[float]) -> list[bool]:
    """Which tests are significant, so that chance makes any of them so at most LEVEL of the time.

    A test's floor is the least p-value that it could have had. One on which the systems hardly differ cannot
    raise a false alarm, so it does not count against the others (Tarone's refinement of Holm's method).
    """
    significant = [False] * len(p_values)
    for index in sorted(range(len(p_values)), key=p_values.__getitem__):
        reach = p_values[index] * (1 + 1e-9)
        rivals = sum(floor <= reach and not done for floor, done in zip(floors, significant, strict=True))
        if p_values[index] * max(rivals, 1) >= LEVEL:
            break
        significant[index] = True
    return significant
