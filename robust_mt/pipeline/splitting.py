"""From the corpora as read to the sets that a run uses, and the sizes that follow from them."""

import logging
import math
from collections import Counter
from dataclasses import replace

import numpy as np

from robust_mt.config.recipe import Recipe
from robust_mt.corpus.reading import Corpus
from robust_mt.data.audit import screen
from robust_mt.data.lengths import byte_lengths, estimate_tokens, where
from robust_mt.data.old_splits import old_split
from robust_mt.data.splits import Splits, split
from robust_mt.models import Codec
from robust_mt.pipeline.budget import Tokens, fit_sizes
from robust_mt.pipeline.inputs import Corpora
from robust_mt.pipeline.preparation import CANDIDATES, SPARE
from robust_mt.training.arguments import RobustTrainingArguments

logger = logging.getLogger(__name__)

# Of more pairs than this, only the part that the run can use is screened and searched for overlap.
ALWAYS_READ = 200_000
# No tokenizer fits more bytes than this into the average token.
TOKEN_BYTES = 32


def split_corpora(
    recipe: Recipe, args: RobustTrainingArguments, codec: Codec, corpora: Corpora
) -> tuple[Recipe, Splits, Tokens]:
    """Also settles the sizes that the recipe leaves open, since they and the splits depend on each other."""
    limit = min(args.max_length, codec.max_length)

    def tokens_in(parts: list[Corpus]) -> int:
        fitting = 0 if corpora.is_old_run else sum(estimate_tokens(c, codec, limit) for c in parts)
        # Where no pair fits, measuring them says so.
        return fitting or sum(estimate_tokens(corpus, codec) for corpus in parts)

    available = tokens_in(corpora.train)
    recipe, needed = fit_sizes(recipe, available, args.world_size, args.device.type == "cpu")
    others = corpora.valid, corpora.tests, recipe.values["max_valid_pairs"], args.seed
    if corpora.is_old_run:
        return recipe, old_split(corpora.train, *others), Tokens(needed, available)

    # A length in epochs is counted on the part, so the part must be large enough to give the same.
    times = SPARE**2 * max(CANDIDATES, 1 / recipe.values["num_train_epochs"])
    share = max(times * needed / available, ALWAYS_READ / sum(len(corpus.pairs) for corpus in corpora.train))
    train = []
    for corpus in corpora.train:
        part = _usable_part(corpus, share, limit, args.seed)
        train.append(screen(part, codec.source_lang, codec.target_lang, codec) if recipe.run.audit else part)
        if train[-1].skipped != corpus.skipped:
            logger.warning("Using %s.", train[-1].describe())
    if recipe.run.audit:
        # These keep their few bad pairs, so that a score is for the whole set. They are refused for many.
        for corpus in filter(None, [corpora.valid, *corpora.tests]):
            screen(_usable_part(corpus, 0, limit, args.seed), codec.source_lang, codec.target_lang, codec)
    splits = split(train, *others)
    return recipe, splits, Tokens(needed, tokens_in(splits.train))


def _usable_part(corpus: Corpus, share: float, max_length: int, seed: int) -> Corpus:
    """A random `share` of the corpus, or 1,000 pairs, less those that are plainly too long."""
    size = len(corpus.pairs)
    drawn = np.random.default_rng(seed).permutation(size) < max(1000, math.ceil(share * size))
    sides = [byte_lengths(corpus.pairs, name) for name in ("source", *corpus.references[:1])]
    fits = drawn & (np.max(sides, 0) <= TOKEN_BYTES * max_length)
    if fits.all() or not fits.any():
        return corpus
    skipped = Counter(corpus.skipped) + Counter({"as too long": int(drawn.sum() - fits.sum())})
    return replace(corpus, pairs=where(corpus.pairs, fits), skipped=dict(skipped))
