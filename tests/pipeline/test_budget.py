import numpy as np
import pytest

from robust_mt import RobustMTError
from robust_mt.config.recipe import load_recipe
from robust_mt.data.batching import BatchPlan
from robust_mt.pipeline.budget import fit_sizes, plan_stages

LENGTHS = np.random.default_rng(0).integers(3, 40, 2000)


def planned(processes=1, **settings):
    """The stages, and the tokens of each, counted from the batches themselves."""
    recipe, _ = fit_sizes(load_recipe("data-switch", **settings), int(LENGTHS.sum()), processes, on_cpu=True)
    plan = BatchPlan(LENGTHS, LENGTHS, recipe.values["max_tokens"])
    stages = plan_stages(recipe, plan, processes, int(LENGTHS.sum()))
    size = processes * settings.get("gradient_accumulation_steps", 1)
    spans = [plan.batches(stage.first_batch, stage.first_batch + stage.steps * size) for stage in stages]
    return stages, [sum(LENGTHS[batch].sum() for batch in span) for span in spans]


@pytest.mark.parametrize("seed", range(8))
def test_a_run_spends_its_budget_and_no_more(seed):
    rng = np.random.default_rng(seed)
    budget, (stages, processes, accumulation) = (
        int(rng.integers(20_000, 300_000)),
        rng.integers(1, 4, 3).tolist(),
    )
    _, tokens = planned(
        processes, max_train_tokens=budget, num_stages=stages, gradient_accumulation_steps=accumulation
    )
    assert 0.95 * budget < sum(tokens) <= budget


def test_the_two_kinds_keep_the_papers_proportions_and_never_reread_a_batch():
    stages, tokens = planned(max_train_tokens=180_000)
    assert tokens == pytest.approx([40_000, 30_000, 40_000, 30_000, 40_000], rel=0.02)
    assert [stage.first_batch for stage in stages[1:]] == list(np.cumsum([s.steps for s in stages[:-1]]))


def test_steps_can_be_given_for_all_stages_for_each_kind_or_for_the_run():
    def steps(**settings):
        return [stage.steps for stage in planned(num_stages=3, **settings)[0]]

    assert steps(stage_steps=7) == [7, 7, 7]
    assert steps(stage_steps=[8, 5], first_stage="authentic") == [5, 8, 5]
    assert steps(max_steps=22) == [8, 6, 8]


def test_a_budget_caps_given_steps():
    assert 9000 < sum(planned(stage_steps=[2000, 1500], max_train_tokens=10_000)[1]) <= 10_000


def test_the_search_for_alpha_is_paid_from_the_budget():
    _, tokens = planned(max_train_tokens=100_000, alpha=[0.5, 1, 1.5])
    assert 98_000 < 3 * tokens[0] + sum(tokens[1:]) <= 100_000


def test_with_no_length_a_run_follows_the_data_up_to_the_recipes_limit():
    assert sum(planned(num_train_epochs=2)[1]) == pytest.approx(2 * LENGTHS.sum(), rel=0.01)
    assert sum(planned(num_train_epochs=2, default_budget=30_000)[1]) == pytest.approx(30_000, rel=0.01)


def test_epochs_that_are_asked_for_are_not_cut_to_the_recipes_limit():
    assert fit_sizes(load_recipe(), 10**7, 1, on_cpu=True)[1] == load_recipe().run.default_budget
    assert fit_sizes(load_recipe(num_train_epochs=3), 10**7, 1, on_cpu=True)[1] == 3 * 10**7


def test_a_budget_too_small_for_the_stages_is_refused():
    with pytest.raises(RobustMTError, match="less than one step"):
        planned(max_train_tokens=900, max_tokens=1000)
