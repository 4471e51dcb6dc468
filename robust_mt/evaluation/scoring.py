"""From outputs to the report's figures: a row for each model and condition, and the tested findings."""

from collections.abc import Iterator, Sequence
from itertools import product

from robust_mt.evaluation.bootstrap import Bootstrap, Estimate, compare, mean
from robust_mt.evaluation.checks.results import direction_name
from robust_mt.evaluation.conditions import Condition, EvalSet
from robust_mt.evaluation.evidence import Evidence
from robust_mt.evaluation.labels import METRICS, TITLES, Entry
from robust_mt.evaluation.metrics import Consistency, ExtraMetric, Row, Scorer
from robust_mt.evaluation.signs import NO_MODEL, text_signs


def share(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


class Scores:
    """Every model's scores in every condition, on resamplings that a test set and its twin share."""

    def __init__(self, evidence: Evidence, extras: Sequence[ExtraMetric] = ()) -> None:
        self.evidence, self.outputs, self.target_lang = evidence, evidence.outputs, evidence.target_lang
        self.extras = extras
        self.first, *self.others = self.outputs
        self.conditions = list(self.outputs[self.first])
        self.estimates: dict[tuple[str, Condition], dict[str, Estimate]] = {}
        self.signatures: dict[str, dict[str, str]] = {}
        self.tests: dict[EvalSet, list[Condition]] = {}
        for condition in self.conditions:
            self.tests.setdefault(condition.test, []).append(condition)
        for test in self.tests:
            self.score_test(test)

    def score_test(self, test: EvalSet) -> None:
        bootstrap = Bootstrap(len(test.sources))
        scorers = {
            name: Scorer(name, test.references, self.target_lang) for name in METRICS if test.references
        }
        for model, outputs in self.outputs.items():
            clean = Consistency(outputs[self.tests[test.twin or test][0]], self.target_lang)
            for condition in self.tests[test]:
                wanted = {**scorers, "consistency": clean} if condition.clean else scorers
                self.estimates[model, condition] = {
                    name: bootstrap.estimate(scorer, outputs[condition]) for name, scorer in wanted.items()
                }
        self.signatures[test.name] = {name: scorer.signature for name, scorer in scorers.items()}
        for metric in self.extras:
            if test.references or "references" not in metric.inputs:
                sense = metric.sense(self.sentences(self.first, self.tests[test][0]))
                for key in product(self.outputs, self.tests[test]):
                    scores = metric.scores(self.sentences(*key))
                    self.estimates[key][metric.name] = bootstrap.estimate_mean(*scores, sense)

    def sentences(self, model: str, condition: Condition) -> list[Row]:
        rows = zip(condition.sources, self.outputs[model][condition], *condition.test.references, strict=True)
        return [(source, output, references) for source, output, *references in rows]

    def row(self, model: str, condition: Condition) -> Entry:
        """The row's keys are the same whatever was measured; what was not is None."""
        row: Entry = {
            "model": model,
            "direction": direction_name(self.evidence.source_lang, self.target_lang),
        }
        row |= {"test": condition.test.name, "noise": condition.noise, "ratio": condition.ratio}
        for name in (*TITLES, *(metric.name for metric in self.extras)):
            estimate = self.estimates[model, condition].get(name)
            row[name] = estimate and estimate.value
            row[f"{name}_ci"] = estimate and estimate.half_width
            test = compare(self.estimates[self.first, condition][name], estimate) if estimate else {}
            for key in ("change", "p_value", "significant", "outcome"):
                row[f"{name}_{key}"] = None if model == self.first else test.get(key)
        for name in METRICS:
            clean = self.estimates[model, condition.clean].get(name) if condition.clean else None
            row[f"{name}_kept"] = clean and share(row[name], clean.value)
        signs = self.evidence.signs.get((model, condition), NO_MODEL)
        return row | text_signs(condition, self.outputs[model][condition]) | signs

    def mean(self, model: str, conditions: Sequence[Condition]) -> dict[str, Estimate]:
        estimates = [self.estimates[model, condition] for condition in conditions]
        return {name: mean([each[name] for each in estimates]) for name in estimates[0]}

    def groups(self) -> Iterator[tuple[str, list[Condition]]]:
        """The conditions that the verdict speaks of: real noise, synthetic noise, and no added noise."""
        for test, (given, *_) in self.tests.items():
            if test.role == "noisy":
                yield "real", [given]
        for _, *noised in self.tests.values():
            if noised:
                yield "synthetic", noised
        for test, (given, *_) in self.tests.items():
            if test.role != "noisy":
                yield "clean" if test.role == "normalised" else "given", [given]

    def comparisons(self) -> list[Entry]:
        """Each further model against the first."""
        found = []
        for model in self.others:
            for kind, conditions in self.groups():
                before, after = self.mean(self.first, conditions), self.mean(model, conditions)
                tests = {name: compare(before[name], after[name]) for name in before}
                same = all(self.outputs[model][each] == self.outputs[self.first][each] for each in conditions)
                entry = {"model": model, "kind": kind, "test": conditions[0].test.name, "identical": same}
                if tests:
                    found.append(entry | tests)
        return found

    def fragility(self) -> list[Entry]:
        """What each kind of noise costs each model: its score on clean text against its mean on the noisy."""
        kinds: dict[tuple[Condition, EvalSet, str], list[Condition]] = {}
        for condition in self.conditions:
            if condition.clean:
                kinds.setdefault((condition.clean, condition.test, condition.noise), []).append(condition)
        found = []
        for (clean, test, noise), conditions in kinds.items():
            for model in self.outputs:
                before, after = self.mean(model, [clean] * len(conditions)), self.mean(model, conditions)
                entry: Entry = {"model": model, "test": test.name}
                entry["kind"] = "real" if test.twin else "synthetic"
                tests = {name: compare(before[name], after[name]) for name in METRICS if name in before}
                entry |= {"noise": noise, "ratios": [condition.ratio for condition in conditions]}
                found.append({**entry, "consistency": after["consistency"].value, **tests})
        return found

    def gaps(self) -> list[Entry]:
        """The gap between real noisy text and its normalised twin, and the share of it that a model closes.

        That share is the gain on the noisy text over the first model's gap. A model closes nothing by getting
        worse on the normalised text, and a gap that may be chance has no shares.
        """
        found = []
        for condition in self.conditions:
            if not (condition.test.twin and condition.clean):
                continue
            for model in self.outputs:
                entry: Entry = {"model": model, "test": condition.test.name}
                entry["twin"] = condition.test.twin.name
                for name in self.signatures[condition.test.name]:
                    views = (condition, condition.clean)
                    typed, normalised = (self.estimates[model, view][name] for view in views)
                    gap = compare(*(self.estimates[self.first, view][name] for view in views))
                    closed = share(typed.value - gap["before"], gap["change"])
                    entry[name] = {
                        "as_typed": typed.value,
                        "normalised": normalised.value,
                        "gap": normalised.value - typed.value,
                        "closed": closed if gap["significant"] and model != self.first else None,
                    }
                found.append(entry)
        return found
