"""From outputs to the report's figures: a row for each model and condition, and the tested findings."""

from collections.abc import Iterator, Sequence
from itertools import groupby, product

from robust_mt.evaluation.bootstrap import Bootstrap, Estimate, compare, mean
from robust_mt.evaluation.conditions import Condition, EvalSet
from robust_mt.evaluation.labels import METRICS, TITLES, Entry
from robust_mt.evaluation.metrics import Consistency, ExtraMetric, Row, Scorer
from robust_mt.evaluation.signs import NO_MODEL, text_signs


def share(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


def _sentences(condition: Condition, model: str) -> list[Row]:
    rows = zip(condition.sources, condition.outputs[model], *condition.test.references, strict=True)
    return [(source, output, references) for source, output, *references in rows]


def score_test(test: EvalSet, target_lang: str, extras: Sequence[ExtraMetric]) -> dict[str, str]:
    """Fill in each condition's estimates, on resamplings that twins share. Returns sacrebleu's signatures."""
    bootstrap, models = Bootstrap(len(test.sources)), list(test.given.outputs)
    scorers = {name: Scorer(name, test.references, target_lang) for name in METRICS if test.references}
    for model in models:
        clean = Consistency((test.twin or test).given.outputs[model], target_lang)
        for condition in test.conditions:
            wanted = {**scorers, "consistency": clean} if condition.clean else scorers
            condition.estimates[model] = {
                name: bootstrap.estimate(scorer, condition.outputs[model]) for name, scorer in wanted.items()
            }
    for metric in extras:
        if test.references or "references" not in metric.inputs:
            sense = metric.sense(_sentences(test.given, models[0]))
            for model, condition in product(models, test.conditions):
                scores = metric.scores(_sentences(condition, model))
                condition.estimates[model][metric.name] = bootstrap.estimate_mean(*scores, sense)
    return {name: scorer.signature for name, scorer in scorers.items()}


def score_row(condition: Condition, model: str, further_metrics: Sequence[str]) -> Entry:
    """The row's keys are the same whatever was measured; what was not is None."""
    first = next(iter(condition.outputs))
    row: Entry = {"test": condition.test.name, "noise": condition.noise, "ratio": condition.ratio}
    for name in (*TITLES, *further_metrics):
        estimate = condition.estimates[model].get(name)
        row[name] = estimate and estimate.value
        row[f"{name}_ci"] = estimate and estimate.half_width
        test = compare(condition.estimates[first][name], estimate) if estimate and model != first else {}
        row |= {f"{name}_{key}": test.get(key) for key in ("change", "p_value", "significant", "outcome")}
    for name in METRICS:
        clean = condition.clean.estimates[model].get(name) if condition.clean else None
        row[f"{name}_kept"] = clean and share(row[name], clean.value)
    return row | text_signs(condition, condition.outputs[model]) | condition.signs.get(model, NO_MODEL)


def _means(conditions: Sequence[Condition], model: str) -> dict[str, Estimate]:
    estimates = [condition.estimates[model] for condition in conditions]
    return {name: mean([each[name] for each in estimates]) for name in estimates[0]}


def _groups(tests: list[EvalSet]) -> list[tuple[str, list[Condition]]]:
    """The conditions that the verdict speaks of: real noise, synthetic noise, and no added noise."""
    kinds = {"normalised": "clean", "given": "given"}
    return [
        *(("real", [test.given]) for test in tests if test.role == "noisy"),
        *(("synthetic", noised) for test in tests if (noised := test.conditions[1:])),
        *((kinds[test.role], [test.given]) for test in tests if test.role in kinds),
    ]


def comparisons(tests: list[EvalSet]) -> Iterator[Entry]:
    """Each further model against the first."""
    first, *others = tests[0].given.outputs
    for model, (kind, conditions) in product(others, _groups(tests)):
        before, after = _means(conditions, first), _means(conditions, model)
        same = all(each.outputs[model] == each.outputs[first] for each in conditions)
        entry = {"model": model, "kind": kind, "test": conditions[0].test.name, "identical": same}
        if before:
            yield entry | {name: compare(before[name], after[name]) for name in before}


def fragility(test: EvalSet) -> Iterator[Entry]:
    """What each kind of noise costs each model: its score on clean text against its mean on the noisy."""
    clean, kind = (test.twin.given, "real") if test.twin else (test.given, "synthetic")
    for noise, group in groupby((each for each in test.conditions if each.clean), lambda each: each.noise):
        conditions = list(group)
        for model in clean.outputs:
            before, after = _means([clean] * len(conditions), model), _means(conditions, model)
            entry: Entry = {"model": model, "test": test.name, "kind": kind, "noise": noise}
            entry["ratios"] = [condition.ratio for condition in conditions]
            entry["consistency"] = after["consistency"].value
            yield entry | {name: compare(before[name], after[name]) for name in METRICS if name in before}


def gaps(test: EvalSet, twin: EvalSet) -> Iterator[Entry]:
    """The gap between real noisy text and its normalised twin, and the share of it that a model closes.

    That share is the gain on the noisy text over the first model's gap. A model closes nothing by getting
    worse on the normalised text, and a gap that may be chance has no shares.
    """
    first = next(iter(test.given.outputs))
    for model in test.given.outputs:
        entry: Entry = {"model": model, "test": test.name, "twin": twin.name}
        for name in METRICS if test.references else ():
            typed, normalised = (each.given.estimates[model][name].value for each in (test, twin))
            gap = compare(test.given.estimates[first][name], twin.given.estimates[first][name])
            closed = share(typed - gap["before"], gap["change"])
            entry[name] = {"as_typed": typed, "normalised": normalised, "gap": normalised - typed}
            entry[name]["closed"] = closed if gap["significant"] and model != first else None
        yield entry
