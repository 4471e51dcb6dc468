import copy
import random

import pytest
import torch
from safetensors.torch import save_file

from robust_mt import RobustMTError, load_translator
from robust_mt.advgen import AdvGenSettings
from robust_mt.advgen.storage import LanguageModels, language_models
from robust_mt.advgen.warm_up import warm_up
from tests.advgen.helpers import build
from tests.reference import in_float64
from tests.toy import WORDS


def test_a_prediction_depends_on_every_other_token_but_not_on_its_own_or_on_padding(tiny_model):
    translator = in_float64(tiny_model("marian"))
    lm, table = LanguageModels(translator, 16, 2).source, translator.network.embedding("source").weight
    torch.nn.init.normal_(lm.join.weight)
    ids, real = torch.arange(10, 19)[None], (torch.arange(9) < 6)[None]
    states = lm(ids, real, table)[0, :6]
    torch.testing.assert_close(lm(ids[:, :6], real[:, :6], table)[0], states)
    for place in range(9):
        other = ids.clone()
        other[0, place] = 30
        moved = (lm(other, real, table)[0, :6] != states).any(1)
        assert moved.tolist() == [place < 6 and place != n for n in range(6)]


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_warm_up_learns_from_both_sides_and_touches_nothing_else(tiny_model, family):
    translator = load_translator(tiny_model(family), "en", "de")
    words, rng = list(WORDS), random.Random(0)
    texts = [" ".join(words[start : start + 4]) for start in (4 * rng.randrange(6) for _ in range(2000))]
    weights, state = copy.deepcopy(translator.model.state_dict()), torch.get_rng_state()
    lm = LanguageModels(translator, 16, 1).source
    warm_up(lm, translator, "source", texts, 25_000, seed=0)

    # The first word of each sentence follows only from its right, and the last only from its left.
    ids, real = translator.codec.pad(translator.codec.encode_source(sorted(set(texts))))
    table = translator.network.embedding("source").weight
    text = slice(translator.codec.source_specials[0], -1)
    guesses = (lm(ids, real.bool(), table) @ table.T + lm.prior).argmax(-1)
    assert (guesses == ids)[:, text].float().mean(0).min() > 0.8
    torch.testing.assert_close(translator.model.state_dict(), weights, rtol=0, atol=0)
    assert all(p.grad is None for p in translator.model.parameters())
    assert torch.get_rng_state().equal(state)


def test_saved_lms_come_from_a_runs_last_checkpoint_and_only_for_their_own_model(tiny_model, tmp_path):
    translator = in_float64(tiny_model("t5"))
    saved = build(translator)[0].weights.state_dict()
    for name in ("stage-2/checkpoint-90", "stage-10/checkpoint-9", "stage-10/checkpoint-10"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "loss_hook.safetensors").write_text("damaged")
    save_file(saved, tmp_path / name / "loss_hook.safetensors")

    def load(translator, place=""):
        return language_models(translator, AdvGenSettings(advgen_lms=str(tmp_path / place)))

    torch.testing.assert_close(load(translator).state_dict(), saved, rtol=0, atol=0)
    with pytest.raises(RobustMTError, match="damaged"):
        load(translator, "stage-2")
    with pytest.raises(RobustMTError, match="no saved LMs"):
        load(translator, "nowhere")
    torch.nn.init.normal_(translator.network.embedding("source").weight)
    french = load_translator(tiny_model("t5"), "en", "fr")
    for other in (translator, french, in_float64(tiny_model("marian"))):
        with pytest.raises(RobustMTError, match="another model or other languages"):
            load(other)
