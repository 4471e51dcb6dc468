"""What a report is made from, whether models translated it or it was given."""

from dataclasses import dataclass, field

from robust_mt.evaluation.checks.results import Trial
from robust_mt.evaluation.conditions import Condition
from robust_mt.evaluation.labels import Entry

# Each system's outputs in each condition. The first system is the one that the others are compared with.
Outputs = dict[str, dict[Condition, list[str]]]


@dataclass
class Evidence:
    source_lang: str
    target_lang: str
    outputs: Outputs
    trials: list[Trial]
    # The rest needs a model.
    settings: Entry = field(default_factory=dict)
    signs: dict[tuple[str, Condition], Entry] = field(default_factory=dict)
    analyses: list[Entry] = field(default_factory=list)
