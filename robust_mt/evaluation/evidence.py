"""What a report is made from, whether models translated it or it was given."""

from dataclasses import dataclass, field

from robust_mt.evaluation.checks.results import Trial
from robust_mt.evaluation.conditions import EvalSet
from robust_mt.evaluation.labels import Entry


@dataclass
class Evidence:
    source_lang: str
    target_lang: str
    tests: list[EvalSet]
    trials: list[Trial]
    # The rest needs a model.
    settings: Entry = field(default_factory=dict)
    analyses: list[Entry] = field(default_factory=list)
