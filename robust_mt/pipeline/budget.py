"""How long a run and its stages are, and the sizes that follow from that."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from robust_mt.config.recipe import Recipe
from robust_mt.data.batching import BatchPlan
from robust_mt.errors import RobustMTError

STEPS_IN_A_RUN = 700


@dataclass(frozen=True)
class Stage:
    number: int
    settings: dict[str, Any]
    steps: int
    first_batch: int


class Tokens(NamedTuple):
    """Target tokens: about how many a run trains on, and how many its corpora hold."""

    needed: int
    available: int


def _clamp(value: float, low: float, high: float) -> int:
    return int(max(low, min(value, high)))


def _repeats(recipe: Recipe) -> list[int]:
    """A search for alpha trains the first stage several times, and each time counts."""
    return [len(recipe.alphas)] + [1] * (len(recipe.order) - 1)


def _batches_a_step(kind: dict[str, Any], processes: int) -> int:
    return kind.get("gradient_accumulation_steps", 1) * processes


def _given_steps(recipe: Recipe) -> list[int] | None:
    steps = recipe.run.stage_steps
    if steps is not None:
        return [steps[index] if isinstance(steps, list) else steps for index in recipe.order]
    if (total := recipe.values.get("max_steps", 0)) > 0:
        shares = [kind["share"] for kind in recipe.stages]
        ends = [round(total * sum(shares[:k]) / sum(shares)) for k in range(len(shares) + 1)]
        return [max(1, end - start) for start, end in pairwise(ends)]
    return None


def _budget(recipe: Recipe, corpus_tokens: int) -> int | None:
    """The limit on target tokens. None if steps alone set the length."""
    run = recipe.run
    if run.max_train_tokens or _given_steps(recipe):
        return run.max_train_tokens
    tokens = int(recipe.values["num_train_epochs"] * corpus_tokens)
    return min(tokens, run.default_budget or tokens)


def fit_sizes(recipe: Recipe, corpus_tokens: int, processes: int, on_cpu: bool) -> tuple[Recipe, int]:
    """Settle the sizes that the recipe leaves open. Also returns about how many tokens the run trains on."""
    kinds, steps, budget = recipe.stages, _given_steps(recipe), _budget(recipe, corpus_tokens)
    batches = max(_batches_a_step(kind, processes) for kind in kinds)
    largest = 1024 if on_cpu else 8192
    if not (max_tokens := recipe.values["max_tokens"]):
        max_tokens = largest // 2
        if budget:
            smallest = _clamp(budget / batches / sum(_repeats(recipe)) / 8, 16, 256)
            max_tokens = _clamp(budget / batches / STEPS_IN_A_RUN, smallest, largest)
    tokens = min(limit for limit in (budget, steps and sum(steps) * batches * max_tokens) if limit)
    # Decoding a token costs about as much as training on one, and every stage validates at least twice.
    valid_pairs = recipe.run.max_valid_pairs or _clamp(tokens / len(kinds) / 1250, 50, 1000)
    return recipe.replace(max_tokens=max_tokens, max_valid_pairs=valid_pairs), tokens


def plan_stages(recipe: Recipe, plan: BatchPlan, processes: int, corpus_tokens: int) -> list[Stage]:
    """Each stage goes on in the sequence of batches where the one before stopped."""
    kinds, steps, repeats = recipe.stages, _given_steps(recipe), _repeats(recipe)
    left = _budget(recipe, corpus_tokens)
    sizes = [_batches_a_step(kind, processes) for kind in kinds]
    shares = (
        [n * size for n, size in zip(steps, sizes, strict=True)] if steps else [k["share"] for k in kinds]
    )
    stages, start = [], 0
    for k, (kind, size) in enumerate(zip(kinds, sizes, strict=True)):
        limits, before = [steps[k]] if steps else [], plan.tokens_before(start)
        if left is not None:
            weight_left = sum(shares[j] * repeats[j] for j in range(k, len(kinds)))
            end = plan.batches_within(before + int(left * shares[k] / weight_left))
            limits.append((end - start) // size)
        if min(limits) < 1 and recipe.run.max_train_tokens:
            raise RobustMTError(
                f"{recipe.run.max_train_tokens:,} tokens leave stage {k + 1} less than one step. "
                "Raise --max-train-tokens, or lower --max-tokens or --num-stages."
            )
        stages.append(Stage(k + 1, kind, max(1, min(limits)), start))
        start += stages[-1].steps * size
        if left is not None:
            left = max(0, left - (plan.tokens_before(start) - before) * repeats[k])
    return stages


def validation_interval(steps: int, stage_tokens: int, valid_tokens: int) -> int:
    """Steps between validations: two to ten a stage, as many as stay cheap beside the training."""
    return -(-steps // _clamp(stage_tokens / (40 * valid_tokens), 2, 10))
