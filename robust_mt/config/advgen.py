"""AdvGen's recipe keys."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from robust_mt.config.fields import WHOLE_RUN, Count, Share, key

Choice = Literal["gradient", "random"]

LM_HEADS = 4
ATTACK_RATIO = 0.15
ATTACK_SEARCH_STEPS = 2
ATTACK_WARMUP_TOKENS = 200_000


@dataclass
class AdvGenSettings:
    """They apply with `noise: advgen`. The source's ratio is the step's noise ratio."""

    advgen_source: bool = key(True, "AdvGen: attack the source")
    advgen_target_ratio: Share = key(0.15, "AdvGen: share of the decoder's input to replace (gamma_trg)")
    advgen_candidates: Count = key(10, "AdvGen: candidates at each position (n)")
    advgen_choice: Choice = key("gradient", "AdvGen: choose a candidate by gradient or at random")
    advgen_search_steps: Annotated[int, Field(ge=0)] = key(
        0, "AdvGen: source gradients taken among the candidates (0: the paper's, at the clean input)"
    )
    advgen_lambda: Share = key(0.5, "AdvGen: the LM's weight against the model's in target candidates")

    advgen_lm_loss: bool = key(True, "AdvGen: go on training the LMs with the model")
    advgen_lm_sample: Annotated[float, Field(gt=0, le=1)] = key(
        0.25, "AdvGen: share of the positions that the LM losses are estimated from"
    )
    advgen_lm_trains_embeddings: bool = key(False, "AdvGen: let the LM losses change the model's embeddings")
    advgen_lm_width: Annotated[Count, Field(multiple_of=LM_HEADS), WHOLE_RUN] = key(
        128, "AdvGen: a new LM's width"
    )
    advgen_lm_layers: Annotated[Count, WHOLE_RUN] = key(2, "AdvGen: a new LM's layers in each direction")
    advgen_lm_warmup_tokens: Count | None = key(
        None, "AdvGen: tokens that a new LM is warmed up on (default: to suit the stage's length)"
    )
    advgen_lms: Annotated[str | None, WHOLE_RUN] = key(
        None, "AdvGen: reuse the LMs of this run, checkpoint or file"
    )
