from collections.abc import Iterable, Mapping
from pathlib import Path

from robust_mt.errors import unknown
from robust_mt.noise.base import Noise
from robust_mt.noise.paper import EDITS, PaperNoise, common_words


def load_noise(
    spec: str | Path | Mapping[str, float] | Noise,
    language: str | None = None,
    *,
    lexicon: str | Path | None = None,
    vocabulary: Iterable[str] | None = None,
) -> Noise:
    if isinstance(spec, Noise):
        return spec
    if spec != "paper" and spec not in list(EDITS):
        raise unknown("noise", str(spec), ["paper", *EDITS])
    return PaperNoise(
        str(spec), list(EDITS) if spec == "paper" else [str(spec)], common_words(vocabulary or ())
    )
