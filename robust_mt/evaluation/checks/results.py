"""From each system's translations to a result for each check, tested against the first system."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from robust_mt.evaluation.bootstrap import LEVEL
from robust_mt.evaluation.checks.lines import ALIKE, ERRORS, Errors, is_broken, likeness, line_errors
from robust_mt.evaluation.checks.significance import holm, mean_test, sign_test
from robust_mt.evaluation.conditions import EvalSet
from robust_mt.evaluation.labels import Entry
from robust_mt.text.languages import base_language
from robust_mt.text.spans import KINDS

# In chrF, the drift of a t5-small that has lost about 1 BLEU.
DRIFT_TOLERANCE = 3.0
LINES_NAMED = 100


def direction_name(source_lang: str, target_lang: str) -> str:
    return f"{base_language(source_lang)}-{base_language(target_lang)}"


@dataclass(eq=False)
class Trial:
    """Some lines, and each system's translations of them. The first system is the one to compare with."""

    source_lang: str
    target_lang: str
    sources: Sequence[str]
    outputs: dict[str, list[str]] = field(default_factory=dict)
    test: EvalSet | None = None  # None for probes
    decoding: str | None = "raw"  # or "safe", or None for translations that were given
    capitals: Mapping[str, str] = field(default_factory=dict)  # sources in capitals, to their ordinary case
    is_other: bool = False  # a direction other than the one that the report is about
    nudged: Sequence[str] = ()  # the first system's outputs for `Probes.nudged`, whose sources come first

    def errors(self, system: str) -> list[Errors]:
        places = {source: index for index, source in enumerate(self.sources)}
        found = []
        for source, output in zip(self.sources, self.outputs[system], strict=True):
            line = line_errors(source, output, self.source_lang, self.target_lang)
            if source in self.capitals:
                # Any system's output for ordinary case will do, so that a change there fails nobody.
                ordinary = [outputs[places[self.capitals[source]]] for outputs in self.outputs.values()]
                line = {"capitals": is_broken(line) or likeness(output, ordinary) < ALIKE}
            elif self.is_other:
                line = {check: failed for check, failed in line.items() if check not in KINDS}
            found.append(line)
        return found


@dataclass
class Result:
    """One system on one check. Lines are indices into the trial's sources."""

    system: str
    trial: Trial
    check: str
    lines: int
    failed: list[int]
    failed_before: int | None = None  # how many the first system failed, if this is a later one
    lost: list[int] = field(default_factory=list)  # failed by this system and passed by the first
    won: list[int] = field(default_factory=list)
    drift: float | None = None
    p_worse: float = 1.0
    p_better: float = 1.0
    worse: bool = False
    better: bool = False

    @property
    def direction(self) -> str:
        return direction_name(self.trial.source_lang, self.trial.target_lang)

    @property
    def name(self) -> str:
        return f"{self.check} ({self.direction})" if self.trial.is_other else self.check

    def row(self) -> Entry:
        """Its entry in `report.json`, which holds no text."""
        test = self.trial.test
        return {
            "model": self.system,
            "check": self.check,
            "name": ERRORS[self.check] + self.name.removeprefix(self.check),
            "direction": self.direction,
            "test": test and test.name,
            "decoding": self.trial.decoding,
            "lines": self.lines,
            "failed": len(self.failed),
            "failed_before": self.failed_before,
            "failed_lines": test and [test.line_numbers[i] for i in self.failed[:LINES_NAMED]],
            "drift": self.drift,
            "p_value": min(self.p_worse, self.p_better),
            "outcome": "worse" if self.worse else "better" if self.better else "same",
        }


def _counted(trial: Trial, system: str, first: list[Errors], own: list[Errors]) -> Iterator[Result]:
    # A line that is given twice is no further evidence.
    distinct = sorted({source: i for i, source in reversed(list(enumerate(trial.sources)))}.values())
    for check in ERRORS:
        if lines := [i for i, line in enumerate(own) if check in line]:
            result = Result(system, trial, check, len(lines), [i for i in lines if own[i][check]])
            if own is not first:
                result.failed_before = sum(first[i][check] for i in lines)
            for i in distinct:
                if own[i].get(check) != first[i].get(check):
                    passer, side = (first[i], result.lost) if own[i][check] else (own[i], result.won)
                    if not is_broken(passer):
                        side.append(i)
            result.p_worse = sign_test(len(result.lost), len(result.won))
            result.p_better = sign_test(len(result.won), len(result.lost))
            yield result


def _drift(trial: Trial, system: str, first: list[Errors]) -> Iterator[Result]:
    """How much further the outputs are from the first system's than a nudge to the source moves those.

    Without references, only distance can show a worse translation. Any change to the weights moves the output
    for a hard sentence far, and so does a nudge, so the nudge's distance is taken off.
    """
    before, after = next(iter(trial.outputs.values())), trial.outputs[system]
    distances = {
        i: likeness(nudged, [before[i]]) - likeness(after[i], [before[i]])
        for i, nudged in enumerate(trial.nudged)
        if not any(first[i].values())
    }
    if distances:
        moved = sorted((i for i in distances if distances[i] > 0), key=lambda i: -distances[i])
        far = [i for i in moved if distances[i] > 100 - ALIKE]
        result = Result(
            system, trial, "drift", len(distances), far, lost=moved, drift=fmean(distances.values())
        )
        result.p_worse = mean_test(list(distances.values()), DRIFT_TOLERANCE)
        # It needs no correction: a model that is as good is well inside the tolerance.
        result.worse = result.p_worse < LEVEL
        yield result


def judge_trials(trials: Sequence[Trial]) -> list[Result]:
    """Every system's results. A system's are tested together, so more checks raise no more alarms."""
    by_system: dict[str, list[Result]] = {}
    for trial in trials:
        errors = {system: trial.errors(system) for system in trial.outputs}
        first = next(iter(errors.values()))
        for system, own in errors.items():
            results = by_system.setdefault(system, [])
            results += _counted(trial, system, first, own)
            if own is not first:
                results += _drift(trial, system, first)
    for results in by_system.values():
        counted = [result for result in results if result.drift is None]
        floors = [0.5 ** (len(each.lost) + len(each.won)) for each in counted]
        worse = holm([each.p_worse for each in counted], floors)
        better = holm([each.p_better for each in counted], floors)
        for result, is_worse, is_better in zip(counted, worse, better, strict=True):
            result.worse, result.better = is_worse, is_better
    return [result for results in by_system.values() for result in results]
