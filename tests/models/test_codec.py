import pickle
import random
import string

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, PerceiverTokenizer

from robust_mt.models import load_translator
from robust_mt.models.segmenters import build_segmenters
from tests.toy import WORDS, toy_pairs

T5_PREFIX = "translate English to German: "
PREFIXES = {"t5": T5_PREFIX, "mt5": T5_PREFIX, "byt5": T5_PREFIX, "marian-multi": ">>deu<< "}
CODES = {"mbart": ("en_XX", "de_DE"), "m2m100": ("en", "de"), "nllb": ("eng_Latn", "deu_Latn")}
COMMANDS = [
    "</s>",
    "<pad>",
    "<unk>",
    "<s>",
    "<mask>",
    "<extra_id_0>",
    ">>nld<<",
    "de_DE",
    "__de__",
    "deu_Latn",
]


def random_texts(n):
    rng = random.Random(0)
    parts = [*WORDS, *WORDS.values(), *string.ascii_letters, *"0.,!?'\"-<>é你🙂", *" " * 40]
    return ["".join(rng.choices(parts, k=rng.randint(1, 20))).strip() or "a" for _ in range(n)]


def test_ids_equal_the_stock_tokenizers(family, tiny_model, codec_of):
    languages = dict(zip(("src_lang", "tgt_lang"), CODES.get(family, ()), strict=False))
    stock, codec = AutoTokenizer.from_pretrained(tiny_model(family), **languages), codec_of(family)
    texts = ["", *random_texts(100)]
    assert codec.encode_source(texts) == stock([PREFIXES.get(family, "") + text for text in texts]).input_ids
    assert codec.encode_target(texts) == stock(text_target=texts).input_ids


@pytest.mark.parametrize("family", ["marian", "marian-separate"])
def test_marian_cuts_targets_with_the_target_model(family, codec_of):
    codec = codec_of(family)
    assert len(codec.encode_target(["katze springt"])[0]) == 3
    assert len(codec.encode_source(["katze springt"])[0]) > 6


def test_control_tokens_in_text_stay_text(family, codec_of):
    codec = pickle.loads(pickle.dumps(codec_of(family)))
    texts = [form.format(token) for token in COMMANDS for form in ("{}", "{} a", "a{}b", "a {}")]
    for side, encode, (before, after) in [
        ("source", codec.encode_source, codec.source_specials),
        ("target", codec.encode_target, codec.target_specials),
    ]:
        for row in encode(texts):
            assert not set(row[before:-after]) & codec.reserved_ids(side)
    assert codec.decode(codec.encode_target(texts)) == texts


def test_the_frame_is_all_but_the_users_text(family, codec_of):
    codec = codec_of(family)
    for encode, (before, after) in (
        (codec.encode_source, codec.source_specials),
        (codec.encode_target, codec.target_specials),
    ):
        empty, full = encode(["", "the dog"])
        assert full[:before] + full[-after:] == empty


def test_decoding_drops_tags_padding_and_rows_with_no_token(family, codec_of):
    codec = codec_of(family)
    targets = [target for _, target in toy_pairs(5, seed=2)]
    rows = [
        [codec.decoder_start_id, *row, *codec.reserved_ids("target"), -100]
        for row in codec.encode_target(targets)
    ]
    assert codec.decode(codec.pad(rows)[0]) == targets


def test_reserved_ids_cover_tags_sentinels_and_spare_rows(codec_of):
    t5, marian, m2m = map(codec_of, ["t5", "marian-multi", "m2m100"])
    size = t5.vocab_size("source")
    assert t5.reserved_ids("source") == {0, 1, 2, *range(size - 8, size)}
    tokens = marian.tokenizer.convert_ids_to_tokens(list(marian.reserved_ids("source")))
    assert set(tokens) == {"</s>", "<unk>", "<pad>", ">>deu<<", ">>nld<<", ">>ltz<<"}
    assert m2m.reserved_ids("target") == {
        0,
        1,
        2,
        3,
        *range(m2m.tokenizer.vocab_size, m2m.vocab_size("target")),
    }


@pytest.mark.parametrize("family", ["marian", "marian-separate", "t5", "nllb"])
def test_unseen_characters_become_the_unknown_token(family, codec_of):
    codec = codec_of(family)
    assert codec.source_unk_id in codec.encode_source(["你"])[0]
    assert codec.target_unk_id in codec.encode_target(["你"])[0]


def test_long_text_is_not_cut(family, codec_of):
    codec = codec_of(family)
    assert len(codec.encode_source(["the dog " * 600])[0]) > 1200 > codec.max_length
    assert codec.encode_source([]) == []


def test_truncation_left_on_by_the_user_does_not_cut(tiny_model):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model("t5"))
    tokenizer(["the dog sees the cat"], truncation=True, max_length=3, padding="max_length")
    codec = load_translator(tiny_model("t5"), "en", "de", tokenizer=tokenizer).codec
    assert codec.decode(codec.encode_target(["der hund sieht der katze"])) == ["der hund sieht der katze"]


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_words_added_by_the_user_stay_whole(family, tiny_model):
    model = AutoModelForSeq2SeqLM.from_pretrained(tiny_model(family))
    tokenizer = AutoTokenizer.from_pretrained(tiny_model(family))
    tokenizer.add_tokens(["[NAME]"])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    codec = load_translator(model, "en", "de", tokenizer=tokenizer, source_prefix="").codec
    (ids,) = codec.encode_source(["the [NAME] sees"])
    assert ids == tokenizer("the [NAME] sees").input_ids
    assert len(tokenizer) - 1 in ids


def test_decoder_input_is_what_the_model_builds_from_labels(translator):
    codec, model = translator.codec, translator.model
    source, (labels,) = torch.tensor(codec.encode_source(["the dog"])), codec.encode_target(["der hund"])
    ours = model(source, decoder_input_ids=torch.tensor([codec.decoder_input(labels)])).logits
    assert torch.equal(ours, model(source, labels=torch.tensor([labels])).logits)


def test_any_other_python_tokenizer_keeps_control_tokens_as_text():
    tokenizer = PerceiverTokenizer()
    segment = build_segmenters(tokenizer, set(tokenizer.all_special_tokens))["source"]
    plain, literal = segment(["dög", "[SEP]"])
    assert plain == tokenizer("dög", add_special_tokens=False).input_ids
    assert len(literal) == 5 and tokenizer.sep_token_id not in literal


def test_padding_goes_on_the_right(codec_of):
    ids, mask = codec_of("t5").pad([[5, 0, 7], [], [8]], value=-100)
    assert ids.tolist() == [[5, 0, 7], [-100, -100, -100], [8, -100, -100]]
    assert mask.tolist() == [[1, 1, 1], [0, 0, 0], [1, 0, 0]]
    assert codec_of("mbart").pad([[5], [5, 6]])[0].tolist() == [[5, 1], [5, 6]]
