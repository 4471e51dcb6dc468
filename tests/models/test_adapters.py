import pytest
import torch
import transformers as hf
from peft import LoraConfig, get_peft_model

from robust_mt.errors import RobustMTError
from robust_mt.models import Network, load_translator
from robust_mt.models.adapters import add_lora, freeze_all_but_encoder
from tests.models.helpers import network_logits, toy_batch, train_a_step


def trainable(model):
    return [name for name, parameter in model.named_parameters() if parameter.requires_grad]


def test_lora_trains_and_is_saved_merged(translator, tmp_path):
    batch = toy_batch(translator.codec)
    before = translator.model(**batch).logits
    translator.model = add_lora(translator.model, rank=2, alpha=4, dropout=0.0)
    torch.testing.assert_close(translator.model(**batch).logits, before)
    assert all("lora_" in name for name in trainable(translator.model))

    train_a_step(translator.model, batch)
    after = translator.model(**batch).logits
    assert not torch.allclose(after, before, atol=1e-3)
    torch.testing.assert_close(network_logits(translator.network, batch), after)

    translator.save(tmp_path)
    assert not list(tmp_path.glob("adapter*"))
    merged = hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    torch.testing.assert_close(merged(**batch).logits, after, rtol=1e-4, atol=1e-4)
    assert torch.equal(translator.model(**batch).logits, after)


@pytest.mark.parametrize("family", ["nllb", "mt5"])
def test_an_adapter_saved_alone_loads_with_its_direction(translator, tmp_path):
    batch = toy_batch(translator.codec)
    translator.model = add_lora(translator.model, rank=2, alpha=4, dropout=0.0, encoder_only=True)
    assert all(".encoder." in name for name in trainable(translator.model))
    train_a_step(translator.model, batch)
    translator.save(tmp_path, merge=False)
    assert not (tmp_path / "model.safetensors").exists()
    loaded = load_translator(tmp_path)
    assert loaded.codec.direction == translator.codec.direction
    torch.testing.assert_close(
        loaded.model(**batch).logits, translator.model(**batch).logits, rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_lora_gets_gradients_under_checkpointing(translator):
    model = add_lora(translator.model, rank=2, alpha=4, dropout=0.0).train()
    model.gradient_checkpointing_enable()
    network_logits(Network(model), toy_batch(translator.codec)).square().mean().backward()
    assert all(p.grad.any() for name, p in model.named_parameters() if "lora_B" in name)


@pytest.mark.parametrize("family", ["mt5"])
def test_a_users_adapter_on_the_head_is_not_missed(translator):
    model = get_peft_model(translator.model, LoraConfig(target_modules=["lm_head"], init_lora_weights=False))
    batch = toy_batch(translator.codec)
    assert torch.equal(network_logits(Network(model), batch), model(**batch).logits)


@pytest.mark.parametrize("family", ["t5"])
def test_bad_lora_settings_are_refused(translator):
    with pytest.raises(RobustMTError, match="rank and an alpha above 0"):
        add_lora(translator.model, rank=0, alpha=4, dropout=0.0)


def test_training_the_encoder_leaves_the_decoder_as_it_was(translator):
    network, batch = translator.network, toy_batch(translator.codec)
    source = batch["input_ids"], batch["attention_mask"]
    states = network.encode(*source).detach()
    hidden = network.decode(batch["decoder_input_ids"], states, source[1])
    freeze_all_but_encoder(translator.model)
    train_a_step(translator.model, batch)
    assert not torch.allclose(network.encode(*source), states, atol=1e-3)
    torch.testing.assert_close(network.decode(batch["decoder_input_ids"], states, source[1]), hidden)
