"""Fixtures: tiny models that have learnt the toy task, and its test files."""

import copy
from functools import cache

import pytest
import torch

from robust_mt.models import load_translator
from tests.toy import toy_pairs


def teach(translator, pairs, steps):
    """A plain training loop, so that outputs depend on the source and end at different lengths."""
    codec, model = translator.codec, translator.model
    sources, targets = zip(*pairs, strict=True)
    sources, targets = codec.encode_source(sources), codec.encode_target(targets)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3, fused=True)
    for step in range(steps):
        batch = slice(start := step * 16 % len(pairs), start + 16)
        ids, mask = codec.pad(sources[batch])
        model(input_ids=ids, attention_mask=mask, labels=codec.pad(targets[batch], -100)[0]).loss.backward()
        if (head := translator.network.head) and head.frozen_row is not None:
            head.weight.grad[head.frozen_row] = 0
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return translator


@pytest.fixture(scope="session")
def half_trained(tiny_model):
    """A fresh copy of a translator that is still unsure, so that beams compete."""

    @cache
    def build(family):
        return teach(
            load_translator(tiny_model(family), "en", "de"),
            toy_pairs(400, seed=1),
            15 if family == "byt5" else 55,
        )

    return lambda family: copy.deepcopy(build(family))


@pytest.fixture(scope="session")
def toy_models(tiny_model, tmp_path_factory):
    """Folders of two models that know the toy task: `fragile` as written, `sturdy` as typed too."""
    root, pairs = tmp_path_factory.mktemp("toy"), toy_pairs(1600, seed=1)
    translator = load_translator(tiny_model("nllb"), "en", "de")
    teach(translator, pairs, 280).save(root / "fragile")
    mixed = [
        (abbreviate(source) if row % 2 else source, target) for row, (source, target) in enumerate(pairs)
    ]
    teach(translator, mixed, 120).save(root / "sturdy")
    return root / "fragile", root / "sturdy"


def abbreviate(text):
    """The toy task's real noise: some words typed as one capital letter."""
    short = {"the": "T", "and": "A", "with": "W", "not": "N", "dog": "D", "cat": "C", "bird": "B", "old": "O"}
    return " ".join(short.get(word, word) for word in text.split())


@pytest.fixture(scope="session")
def toy_files(tmp_path_factory):
    """`clean.en`, its as-typed twin `typed.en`, and their references in `clean.de`."""
    folder = tmp_path_factory.mktemp("texts")
    sources, targets = zip(*toy_pairs(100, seed=2), strict=True)
    for name, lines in {
        "clean.en": sources,
        "typed.en": map(abbreviate, sources),
        "clean.de": targets,
    }.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return folder
