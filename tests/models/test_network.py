import pytest
import torch
import transformers as hf

from robust_mt.models import Network, load_translator
from robust_mt.models.precision import choose_precision
from tests.models.helpers import network_logits, toy_batch


def gradients(model, logits):
    model.zero_grad()
    logits.square().mean().backward()
    return {name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None}


@pytest.mark.parametrize("checkpointing", [False, True])
def test_logits_and_gradients_equal_a_bare_models_own(family, checkpointing, tiny_model, codec_of):
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(tiny_model(family), dtype=torch.float64).train()
    batch = toy_batch(codec_of(family))
    torch.manual_seed(0)
    own = model(**batch).logits
    expected = gradients(model, own)
    if checkpointing:
        model.gradient_checkpointing_enable()
    torch.manual_seed(0)
    ours = network_logits(Network(model), batch)
    torch.testing.assert_close(ours, own, rtol=1e-12, atol=1e-12)
    torch.testing.assert_close(gradients(model, ours), expected, rtol=1e-9, atol=1e-12)


def test_logits_equal_the_models_own_under_autocast(translator, family):
    batch = toy_batch(translator.codec)
    assert (translator.network.head is None) == (family == "other")
    with torch.autocast("cpu", torch.bfloat16):
        ours, own = network_logits(translator.network, batch), translator.model(**batch).logits
    torch.testing.assert_close(ours.float(), own.float(), rtol=0.02, atol=0.02)


def test_hooks_fire_on_stacks_and_embeddings(translator):
    network, model, calls = translator.network, translator.model, []
    modules = [
        network.embedding("source"),
        model.get_encoder(),
        network.embedding("target"),
        model.get_decoder(),
    ]
    for module in modules:
        module.register_forward_hook(lambda module, *_: calls.append(module))
    network_logits(network, toy_batch(translator.codec))
    assert calls == modules
    for side in "source", "target":
        assert network.embedding(side).num_embeddings == translator.codec.vocab_size(side)


def test_only_marian_freezes_its_pad_row(translator, family):
    head = translator.network.head
    assert (head and head.frozen_row) == (translator.codec.pad_id if family.startswith("marian") else None)


@pytest.mark.parametrize(
    "change", [lambda logits: logits * 1.1, lambda logits: logits + torch.arange(logits.shape[-1]) % 2]
)
def test_a_head_that_misses_a_scale_or_bias_gives_way_to_the_models_logits(change, tiny_model):
    class Changed(hf.MarianMTModel):
        def forward(self, **inputs):
            output = super().forward(**inputs)
            output.logits = change(output.logits)
            return output

    model = Changed.from_pretrained(tiny_model("marian"))
    codec = load_translator(model, tokenizer=hf.AutoTokenizer.from_pretrained(tiny_model("marian"))).codec
    assert Network(model).head is None
    assert torch.equal(network_logits(Network(model), toy_batch(codec)), model(**toy_batch(codec)).logits)


@pytest.mark.parametrize(
    ("family", "device", "native_bf16", "expected"),
    [
        ("t5", "cuda", True, "bf16"),
        ("t5", "cuda", False, "fp32"),
        ("mt5", "cuda", False, "fp32"),
        ("byt5", "cuda", False, "fp32"),
        ("marian", "cuda", False, "fp16"),
        ("marian", "cpu", False, "fp32"),
        ("t5", "cpu", True, "bf16"),
        ("marian", "mps", True, "fp32"),
    ],
)
def test_precision_is_half_only_where_safe_and_native(
    family, device, native_bf16, expected, tiny_model, monkeypatch
):
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(tiny_model(family))
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation or native_bf16
    )
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native_bf16})
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert choose_precision(model, device) == expected
