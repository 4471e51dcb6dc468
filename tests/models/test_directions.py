import pytest

from robust_mt import load_translator, translate_texts
from robust_mt.models.directions import other_directions


@pytest.mark.parametrize(
    ("family", "targets"),
    [
        ("marian", []),
        ("t5", []),
        ("marian-multi", ["nl", "lb"]),
        *((family, ["fr", "zh", "ru"]) for family in ("mbart", "m2m100", "nllb")),
    ],
)
def test_another_direction_translates_as_the_model_loaded_for_it_does(tiny_model, family, targets):
    translator, texts = load_translator(tiny_model(family), "en", "de"), ["the red dog"]
    before = translate_texts(translator, texts), translator.codec.tokenizer(text_target="a").input_ids
    others = other_directions(translator)
    assert [other.codec.target_lang for other in others] == targets
    for other in others[:1]:
        alone = load_translator(tiny_model(family), "en", other.codec.target_lang)
        assert other.model is translator.model
        assert other.codec.encode_source(texts) == alone.codec.encode_source(texts)
        assert other.codec.encode_target(texts) == alone.codec.encode_target(texts)
        assert translate_texts(other, texts, raw=True) == translate_texts(alone, texts, raw=True)
    assert (
        translate_texts(translator, texts),
        translator.codec.tokenizer(text_target="a").input_ids,
    ) == before


@pytest.mark.hub
def test_t5_small_also_writes_french_and_romanian():
    others = other_directions(load_translator("google-t5/t5-small", "en", "de"))
    french, romanian = (translate_texts(other, ["The house is red."])[0] for other in others)
    assert ("maison" in french, "Casa" in romanian) == (True, True)
