"""The pair of LMs for a model: new, or from an earlier run."""

import re
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from robust_mt.advgen.language_model import BidirectionalLM, sketch_of
from robust_mt.advgen.probe import embedding_table
from robust_mt.config.advgen import AdvGenSettings
from robust_mt.errors import RobustMTError
from robust_mt.losses.hook import HOOK_WEIGHTS
from robust_mt.models import Translator
from robust_mt.models.segmenters import SIDES, Side


class LanguageModels(nn.Module):
    def __init__(self, translator: Translator, width: int, layers: int, seed: int = 0) -> None:
        super().__init__()
        codec = translator.codec
        source, target = (embedding_table(translator.network, side) for side in SIDES)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.source = BidirectionalLM(source, codec.source_lang, width, layers)
            self.target = BidirectionalLM(target, codec.target_lang, width, layers)
        self.to(source.device, torch.promote_types(source.dtype, torch.float32))

    def __getitem__(self, side: Side) -> BidirectionalLM:
        return self.source if side == "source" else self.target


def find_saved(name: str) -> Path:
    """The file itself, a checkpoint's, or that of a run's last checkpoint."""
    if (place := Path(name).expanduser()).is_file():
        return place
    patterns = ("", "checkpoint-*/", "stage-*/**/checkpoint-*/")
    if not (found := [path for pattern in patterns for path in place.glob(pattern + HOOK_WEIGHTS)]):
        raise RobustMTError(
            f"There are no saved LMs in {place}. Give the folder of an AdvGen run, or its {HOOK_WEIGHTS}."
        )
    return max(found, key=lambda path: list(map(int, re.findall(r"(?:stage|checkpoint)-(\d+)", str(path)))))


def language_models(translator: Translator, settings: AdvGenSettings, seed: int = 0) -> LanguageModels:
    if not settings.advgen_lms:
        return LanguageModels(translator, settings.advgen_lm_width, settings.advgen_lm_layers, seed)
    path = find_saved(settings.advgen_lms)
    try:
        saved = load_file(path)
        width = len(saved["source.rightward.norm.weight"])
    except (SafetensorError, KeyError):
        raise RobustMTError(f"{path} is damaged, or holds something other than AdvGen's LMs.") from None
    layers = sum(name.startswith("source.rightward.") and name.endswith(".merge.bias") for name in saved)
    lms = LanguageModels(translator, width, layers, seed)
    fits = {name: t.shape for name, t in saved.items()} == {n: t.shape for n, t in lms.state_dict().items()}
    for side in SIDES:
        if fits and saved[f"{side}.warm"]:
            # Fine-tuning moves the embeddings a little. Another model's have nothing in common with them.
            now = sketch_of(embedding_table(translator.network, side)).cpu().flatten().float()
            fits = bool(torch.cosine_similarity(now, saved[f"{side}.sketch"].flatten().float(), 0) > 0.5)
        fits = fits and saved[f"{side}.language"].equal(lms[side].language.cpu())
    if not fits:
        raise RobustMTError(
            f"The LMs in {path} were trained with another model or other languages, and cannot serve "
            f"{translator.name}. Leave them out, and new ones are warmed up."
        )
    lms.load_state_dict(saved)
    return lms
