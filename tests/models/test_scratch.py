import pytest
import torch

from robust_mt.errors import RobustMTError
from robust_mt.models import load_translator
from robust_mt.models.scratch import build_marian
from tests.toy import toy_pairs

SOURCES, TARGETS = zip(*toy_pairs(2000, seed=0), strict=True)


def test_the_seed_decides_the_checkpoint(tmp_path):
    def files(name, seed):
        folder = build_marian(
            iter(SOURCES), iter(TARGETS), tmp_path / name, "en", "de", vocab_size=80, seed=seed
        )
        return {file.name: file.read_bytes() for file in folder.iterdir()}

    first = files("a", 1)
    assert first == files("b", 1)
    assert first["model.safetensors"] != files("c", 2)["model.safetensors"]

    translator = load_translator(tmp_path / "a")
    codec, config = translator.codec, translator.model.config
    assert (codec.source_lang, codec.target_lang, config.d_model, config.encoder_layers) == (
        "en",
        "de",
        256,
        3,
    )
    assert codec.decode(codec.encode_target(TARGETS[:20])) == list(TARGETS[:20])
    assert codec.pad_id == config.vocab_size - 1 <= 80
    assert not translator.network.head.weight[codec.pad_id].any()


def test_the_initialisation_learns_the_toy_task(tiny_model):
    translator = load_translator(tiny_model("marian"))
    codec, model = translator.codec, translator.model
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=5e-3, fused=True)
    for start in range(0, 200 * 16, 16):
        rows = slice(start % 2000, start % 2000 + 16)
        labels, _ = codec.pad(codec.encode_target(TARGETS[rows]), -100)
        loss = model(*codec.pad(codec.encode_source(SOURCES[rows])), labels=labels).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    # Knowing the words but not the source would give about 2.7.
    assert loss < 1.0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shape": "smal"}, "Did you mean 'small'"),
        ({"vocab_size": 5}, "vocabulary of 5"),
        ({"sources": [], "targets": []}, "needs some text"),
        ({"target_lang": "German"}, "Did you mean 'de'"),
    ],
)
def test_bad_settings_are_refused(changes, message, tmp_path):
    settings = {"sources": SOURCES, "targets": TARGETS, "source_lang": "en", "target_lang": "de"}
    with pytest.raises(RobustMTError, match=message):
        build_marian(folder=tmp_path, **settings | changes)


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(RobustMTError, match="not empty"):
        build_marian(SOURCES, TARGETS, tmp_path, "en", "de")
    assert (tmp_path / "config.json").read_text() == "mine"
