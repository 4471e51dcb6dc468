from math import sqrt

import pytest

from robust_mt.errors import RobustMTError
from robust_mt.noise import Curriculum


def algorithm_1(max_ratio, total, every):
    """The bound at each step, by the paper's own loop."""
    bound = 0.0
    for t in range(1, total + 1):
        yield bound
        if t % every == 0:
            bound = sqrt(max_ratio**2 * t / total)


def test_the_bound_follows_algorithm_1():
    bounds = [Curriculum(0.1).bound(step, 200) for step in range(200)]
    assert bounds == pytest.approx(list(algorithm_1(0.1, 200, 10)))


@pytest.mark.parametrize("refresh", [1, 5, 19])
def test_sampled_ratios_are_uniform_below_equation_3(refresh):
    steps = range(refresh * 2000, (refresh + 1) * 2000)
    bound = sqrt(0.3**2 * refresh / 20)
    shares = sorted(Curriculum(0.3).ratio(step, 40_000, seed=(7, "stage")) / bound for step in steps)
    assert 0 <= shares[0] < shares[-1] <= 1
    # Kolmogorov-Smirnov, at the 0.1% level.
    assert max(abs(share - rank / 2000) for rank, share in enumerate(shares)) < 1.95 / sqrt(2000)


@pytest.mark.parametrize("total", [1, 2, 7, 19])
def test_a_short_stage_gets_noise_at_every_step(total):
    assert all(0 < Curriculum(0.1).ratio(step, total, 0) <= 0.1 for step in range(total))


def test_the_ablations_drop_growth_or_sampling():
    assert Curriculum(0.2, "fixed-ratio").ratio(0, 100, 3) == 0.2
    assert Curriculum(0.2, "no-sampling").ratio(25, 100, 3) == pytest.approx(0.1)
    first = [Curriculum(0.2, "fixed-interval").ratio(0, 100, seed) for seed in range(500)]
    assert min(first) < 0.01 and 0.19 < max(first) <= 0.2


@pytest.mark.parametrize(("arguments", "message"), [((10,), "from 0 to 1"), ((0.1, "fixed"), "fixed-ratio")])
def test_bad_settings_are_refused(arguments, message):
    with pytest.raises(RobustMTError, match=message):
        Curriculum(*arguments)
