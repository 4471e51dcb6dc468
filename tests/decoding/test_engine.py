import random
from functools import partial

import pytest
import torch
from peft import LoraConfig, get_peft_model

from robust_mt.decoding import texts as decoding
from robust_mt.decoding.engine import Engine, output_limit
from robust_mt.errors import RobustMTError
from robust_mt.models import Translator, load_translator
from robust_mt.speedups.search import settle
from robust_mt.text.sentences import join_parts, split_text
from tests.tiny import FAMILIES
from tests.toy import toy_pairs

translate_texts = partial(decoding.translate_texts, raw=True)
TEXTS = [source for source, _ in toy_pairs(8, seed=3)]


def stock(translator, texts, num_beams=1):
    """`generate` on each sentence alone, so that no padding or batching is involved."""
    codec, outputs = translator.codec, []
    for ids in codec.encode_source(texts):
        limit = output_limit(codec, len(ids))
        ids = torch.tensor([ids], device=translator.model.device)
        outputs += translator.model.generate(
            input_ids=ids, num_beams=num_beams, max_length=limit + 1
        ).tolist()
    return [" ".join(text.splitlines()) for text in codec.decode(outputs)]


@pytest.mark.parametrize("num_beams", [1, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_outputs_equal_stock_generate(half_trained, family, num_beams):
    translator = half_trained(family)
    texts = TEXTS
    if family == "byt5":
        # It babbles up to the limit, and over hundreds of bytes two beams come to tie exactly.
        texts, translator.codec.max_length = ["the dog", "old cat"], 64
    expected = stock(translator, texts, num_beams)
    assert any(expected)
    assert translate_texts(translator, texts, num_beams=num_beams) == expected


@pytest.mark.parametrize(
    "settings",
    [
        {"length_penalty": 2.0, "early_stopping": True},
        {"length_penalty": 0.6, "early_stopping": "never"},
        {"length_penalty": 0.0, "min_length": 6, "renormalize_logits": True},
        {"no_repeat_ngram_size": 1, "repetition_penalty": 1.3},
        {"encoder_repetition_penalty": 1.5},
        {"min_length": 30, "forced_eos_token_id": 0},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_the_generation_config_is_respected(half_trained, settings):
    translator = half_trained("marian")
    common = translator.codec.encode_target([stock(translator, TEXTS[:1])[0]])[0][0]
    translator.model.generation_config.update(num_beams=2, bad_words_ids=[[common]], **settings)
    assert translate_texts(translator, TEXTS[:5], num_beams=2) == stock(translator, TEXTS[:5], 2)


@pytest.mark.hub
def test_t5_small_equals_stock_generate():
    translator = load_translator("google-t5/t5-small", "en", "de")
    texts = ["Good morning.", "idk wat u mean lol", "The train to Berlin leaves at nine, and I am late."]
    for num_beams in (1, 4):
        outputs = translate_texts(translator, texts, num_beams=num_beams)
        assert outputs == stock(translator, texts, num_beams)
        assert outputs[0] == "Guten Morgen."


@pytest.mark.gpu
@pytest.mark.parametrize("num_beams", [1, 3])
def test_outputs_equal_stock_generate_on_a_gpu(half_trained, num_beams):
    translator = half_trained("marian")
    translator.model.cuda()
    outputs = translate_texts(translator, TEXTS, num_beams=num_beams, precision="fp32")
    assert outputs == stock(translator, TEXTS, num_beams)


def test_order_blank_lines_and_small_batches_change_nothing(toy_models):
    translator = load_translator(toy_models[0])
    expected = dict(zip(TEXTS, stock(translator, TEXTS, 2), strict=True)) | {"": "", " \t": ""}
    assert len(set(expected.values())) > len(TEXTS)
    engine, rng = Engine(translator, num_beams=2), random.Random(0)
    for engine.max_tokens in (1, 100, 4096):
        engine.decoded.clear()
        texts = rng.choices(list(expected), k=20)
        assert [translation.text for translation in engine.translate(texts)] == [expected[t] for t in texts]
    assert engine.translate([]) == []


def test_a_repeated_source_is_encoded_once_and_finished_rows_leave_the_batch(toy_models):
    translator, rows = load_translator(toy_models[0]), {"source": [], "target": []}
    for side, seen in rows.items():
        translator.network.embedding(side).register_forward_hook(
            lambda _, i, o, seen=seen: seen.append(len(o))
        )
    outputs = translate_texts(translator, TEXTS * 3)
    assert sum(rows["source"]) == len(TEXTS)
    assert sum(rows["target"]) == sum(map(len, translator.codec.encode_target(outputs[: len(TEXTS)])))


@pytest.mark.filterwarnings("ignore:Unfeasible length")
def test_the_limit_follows_the_source_and_reaching_it_is_reported(half_trained):
    translator = half_trained("marian")
    assert not any(translation.hit_limit for translation in Engine(translator).translate(TEXTS))
    translator.model.generation_config.min_length = 500
    short, long = Engine(translator).translate(["the dog", "the dog " * 20])
    assert short.hit_limit and long.hit_limit
    assert 20 < len(short.text.split()) < 80 < len(long.text.split())


def test_a_line_beyond_the_models_limit_is_translated_in_parts(toy_models):
    translator = load_translator(toy_models[0])
    sentences = [f"{source}。" for source, _ in toy_pairs(120, seed=4)]
    assert len(translator.codec.encode_source(["".join(sentences)])[0]) > translator.codec.max_length
    (whole,) = Engine(translator).translate(["".join(sentences)])
    assert whole.parts == len(sentences)
    assert whole.text == " ".join(translate_texts(translator, sentences))


def test_splitting_loses_nothing_and_every_part_fits():
    rng = random.Random(0)
    pieces = ["word ", "Mr. Smith ", "End. ", "so, ", "x" * 70, "中文。", "中文", "👩‍👩‍👧", "é", "? ", "\n"]
    for _ in range(200):
        text, room = "".join(rng.choices(pieces, k=rng.randint(1, 60))), rng.randint(1, 50)
        parts = split_text(text, "en", lambda part, room=room: len(part) <= room)
        assert "".join("".join(parts).split()) == "".join(text.split())
        assert all(0 < len(part) <= room for part in parts)


def test_splitting_prefers_sentences_then_clauses_then_words():
    text = 'Dr. Who left. "Why?" He was late, and so he ran home'
    assert split_text(text, "en", lambda part: len(part) < 25) == [
        "Dr. Who left.",
        '"Why?"',
        "He was late,",
        "and so he ran home",
    ]
    assert split_text("aaa bbb ccc ddd", "en", lambda part: len(part) < 9) == ["aaa bbb", "ccc ddd"]
    assert join_parts(["你好。", "再见。"], "zh") == "你好。再见。"


def test_settling_moves_only_the_rows_that_must_move():
    rng = random.Random(0)
    for _ in range(200):
        homes = rng.choices(range(12), k=rng.randint(1, 10))
        order = settle(homes)
        assert sorted(order) == list(range(len(homes)))
        assert {place for place, item in enumerate(order) if homes[item] == place} == {
            home for home in homes if home < len(homes)
        }


def test_decoding_leaves_modes_and_random_state_as_found(half_trained):
    translator = half_trained("m2m100")
    expected = translate_texts(translator, TEXTS)
    translator.model.train().get_encoder().eval().requires_grad_(False)

    def state():
        model = translator.model
        return [(m.training, m.forward) for m in model.modules()], [
            p.requires_grad for p in model.parameters()
        ]

    before, random_state = state(), torch.get_rng_state()
    assert translate_texts(translator, TEXTS) == expected
    translate_texts(translator, TEXTS, precision="bf16")
    assert state() == before
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize(("precision", "dtype"), [(None, torch.float32), ("bf16", torch.bfloat16)])
def test_inside_autocast_the_precision_is_ours_and_training_goes_on(toy_models, precision, dtype):
    translator, seen = load_translator(toy_models[0]), set()
    model, expected = translator.model, stock(translator, TEXTS)
    hook = model.lm_head.register_forward_hook(lambda _, inputs, output: seen.add(output.dtype))
    with torch.autocast("cpu", dtype=torch.bfloat16):
        outputs = translate_texts(translator, TEXTS, precision=precision)
        hook.remove()
        model(input_ids=torch.tensor([[5, 6, 1]]), labels=torch.tensor([[7, 1]])).loss.backward()
    assert seen == {dtype}
    assert sum(map(str.__ne__, outputs, expected)) <= (precision == "bf16")
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_a_model_whose_forward_runs_in_autocast_can_be_decoded(toy_models):
    translator = load_translator(toy_models[0])
    expected = stock(translator, TEXTS)
    # What Accelerate does to a model for mixed precision.
    translator.model.forward = torch.autocast("cpu", dtype=torch.bfloat16)(translator.model.forward)
    assert sum(map(str.__ne__, translate_texts(translator, TEXTS), expected)) <= 1


@pytest.mark.parametrize("num_beams", [1, 2])
def test_a_peft_model_decodes_with_its_adapter(toy_models, num_beams):
    base = load_translator(toy_models[0])
    plain = translate_texts(base, TEXTS, num_beams=num_beams)
    torch.manual_seed(0)
    config = LoraConfig(
        task_type="SEQ_2_SEQ_LM", target_modules=["q_proj", "v_proj"], lora_alpha=64, init_lora_weights=False
    )
    adapted = Translator("adapted", get_peft_model(base.model, config).eval(), base.codec)
    assert translate_texts(adapted, TEXTS, num_beams=num_beams) == stock(adapted, TEXTS, num_beams) != plain


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_beams": 0}, "beams"),
        ({"precision": "int8"}, "precision"),
        ({"engine": "ctranslate"}, "ctranslate2"),
    ],
)
def test_bad_settings_are_refused(toy_models, options, message):
    with pytest.raises(RobustMTError, match=message):
        translate_texts(load_translator(toy_models[0]), TEXTS, **options)


def test_a_batch_is_halved_until_it_fits_in_memory(toy_models):
    translator, room = load_translator(toy_models[0]), [3]

    def allocate(_, inputs):
        if len(inputs[0]) > room[0]:
            raise torch.OutOfMemoryError

    expected = translate_texts(translator, TEXTS)
    translator.network.embedding("source").register_forward_pre_hook(allocate)
    assert translate_texts(translator, TEXTS) == expected
    room[0] = 0
    with pytest.raises(RobustMTError, match="One sentence does not fit"):
        translate_texts(translator, TEXTS)
