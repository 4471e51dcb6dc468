"""From a run's corpora to the measured pairs that it trains and validates on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from accelerate import PartialState
from datasets import Dataset, concatenate_datasets

from robust_mt.config.recipe import Recipe
from robust_mt.corpus.reading import Corpus
from robust_mt.data.augmentation import augment, typeset_some
from robust_mt.data.lengths import column, fitting_pairs, measure
from robust_mt.data.rehearsal import Rehearsal
from robust_mt.data.selection import choose, join_short
from robust_mt.data.splits import Splits, sample_rows
from robust_mt.layout import TARGETS
from robust_mt.models import Codec, Translator
from robust_mt.models.directions import other_directions
from robust_mt.models.inference import on_device
from robust_mt.pipeline.budget import Tokens
from robust_mt.pipeline.progress import without_dataset_bars
from robust_mt.pipeline.self_distillation import Teacher
from robust_mt.training.arguments import RobustTrainingArguments
from robust_mt.training.methods import text_noise

# Room for the error of the estimate, and for pairs that turn out too long.
SPARE = 1.05

# A focused run chooses among this many times the text that it needs.
CANDIDATES = 10

FEWEST_PAIRS = 100

# More rehearsal than this is repeated, since each new token has to be translated first.
MOST_REHEARSAL_TOKENS = 1_000_000


def prepare_pairs(
    recipe: Recipe, args: RobustTrainingArguments, original: Translator, splits: Splits, tokens: Tokens
) -> tuple[Dataset, Dataset]:
    """The training pairs, with their rehearsal, and the validation pairs."""
    teacher, rehearsal = Teacher(original, recipe.folder / TARGETS, args.precision), recipe.run.rehearsal
    preparation = Preparation(original.codec, args.max_length, args.seed, teacher)
    phrases = text_noise(args, original.codec, None).phrases() if recipe.run.focus else None
    with on_device(original.model, args.device), without_dataset_bars():
        pairs = preparation.training_pairs(
            splits.train, (1 - rehearsal) * tokens.needed / tokens.available, phrases
        )
        if rehearsal:
            pairs = preparation.with_rehearsal(pairs, rehearsal, tokens.needed)
        return pairs, preparation.pairs(splits.valid, "valid", "The validation set")


@dataclass
class Preparation:
    codec: Codec
    max_length: int
    seed: int
    teacher: Teacher

    def pairs(self, texts: Dataset, label: str, name: str, augmented: bool = False) -> Dataset:
        """Give `texts` targets if they have none, measure them, and skip those that are too long."""
        if "target" not in texts.column_names:
            texts = self.teacher.with_targets(texts, label)
        with PartialState().local_main_process_first():
            if augmented:
                # After translating: given two sentences at once, the model might translate only the first.
                languages = {"source": self.codec.source_lang, "target": self.codec.target_lang}
                texts = augment(join_short(texts, languages, self.seed), self.seed)
            return fitting_pairs(
                texts.select_columns(["source", "target"]), self.codec, self.max_length, name
            )

    def training_pairs(
        self, corpora: list[Corpus], share: float, phrases: Mapping[str, float] | None = None
    ) -> Dataset:
        """A run that needs only `share` of the corpora prepares only that much.

        With `phrases`, which are those that the noise can rewrite, that part is chosen to hold them.
        """
        parts = []
        for label, columns in ("parallel", ["source", "target"]), ("source-only", ["source"]):
            alike = [
                c.pairs.select_columns(columns) for c in corpora if bool(c.references) == (len(columns) > 1)
            ]
            if alike:
                texts = self._part(concatenate_datasets(alike), share * SPARE, phrases)
                parts.append(self.pairs(texts, label, f"The {label} training text", phrases is not None))
        return concatenate_datasets(parts)

    def with_rehearsal(self, pairs: Dataset, share: float, tokens: int) -> Dataset:
        """Mix in rehearsal as `share` of the text. A run of `tokens` repeats the corpus, and not that."""
        size = int(column(pairs, "target_length").sum())
        passes = max(1, round(min(tokens * (1 - share), MOST_REHEARSAL_TOKENS) / size))
        wanted = size * passes * share / (1 - share)
        repeats = math.ceil(wanted / MOST_REHEARSAL_TOKENS)
        others = [other.codec for other in other_directions(self.teacher.translator)]
        rows = Rehearsal(self.codec, others, self.teacher.rehearse, pairs, self.seed).rows(
            int(wanted / repeats)
        )
        rows = measure(rows, self.codec)
        longest = np.maximum(column(rows, "source_length"), column(rows, "target_length"))
        rows = rows.select(np.flatnonzero(longest <= min(self.max_length, self.codec.max_length)))
        return concatenate_datasets([pairs] * passes + [rows] * repeats) if len(rows) else pairs

    def _part(self, texts: Dataset, share: float, phrases: Mapping[str, float] | None) -> Dataset:
        needed = max(FEWEST_PAIRS, math.ceil(len(texts) * share))
        pool = needed if phrases is None else needed * CANDIDATES
        texts = sample_rows(texts, pool, self.seed) if pool < len(texts) else texts
        if phrases is None:
            return texts
        with PartialState().local_main_process_first():
            texts = choose(texts, needed / len(texts), phrases, self.seed)
            if self.codec.source_unk_id in self.codec.encode_source(["a’a “a”"])[0]:
                return texts
            return typeset_some(texts, self.codec.source_lang, self.seed)
