import copy

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.overrides import TorchFunctionMode

from robust_mt import Objective, RobustMTError, load_translator
from robust_mt.config.formula import Summand, parse_formula
from robust_mt.config.recipe import load_recipe
from robust_mt.losses import chunked
from robust_mt.models import Head, Network
from tests import reference
from tests.reference import ADVERSARIAL, AUTHENTIC, assert_same_loss, ce, in_float64, kl, logits, toy_batch

FAMILIES = ["marian", "marian-separate", "t5", "mt5", "byt5", "mbart", "m2m100", "nllb", "other"]


def tolerance(family):
    # T5's layer norm takes its variance in float32, whatever the model's dtype.
    return 1e-6 if "t5" in family else 1e-10


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunked, "chunk_sizes", lambda vocabulary, device: (8, 3))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("formula", "focus"), [(ADVERSARIAL, "noised"), (AUTHENTIC, "clean")])
def test_equations_1_and_2_equal_the_full_logits_version(tiny_model, small_chunks, family, formula, focus):
    translator = in_float64(tiny_model(family))
    model, batch = translator.model, toy_batch(translator)
    fast = Objective(formula, alpha=1.5, label_smoothing=0.1)(translator.network, batch)
    plain = reference.data_switch_loss(model, batch, focus, 1.5, 0.1)
    torch.testing.assert_close(fast["ce"] + 1.5 * fast["kl"], plain.detach())
    assert fast["kl"] > 0
    assert_same_loss(model, fast["loss"], plain, tolerance(family))


@pytest.mark.hub
def test_the_loss_equals_the_full_logits_version_on_t5_small():
    translator = in_float64("google-t5/t5-small")
    batch = toy_batch(translator, n=3)
    fast = Objective(ADVERSARIAL, 1.5, 0.1)(translator.network, batch)["loss"]
    plain = reference.data_switch_loss(translator.model, batch, "noised", 1.5, 0.1)
    assert_same_loss(translator.model, fast, plain, 1e-5)


@pytest.mark.parametrize("family", ["marian", "t5"])
@pytest.mark.parametrize("fixed", ["detached", "teacher"])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_fixed_view_gives_no_gradient_in_either_direction(tiny_model, small_chunks, family, fixed, reverse):
    translator = in_float64(tiny_model(family))
    model, batch = translator.model, toy_batch(translator)
    teacher = copy.deepcopy(model).requires_grad_(False)
    teacher.get_output_embeddings().weight.mul_(1.3)
    formula = f"kl(noised, {fixed})" if reverse else f"kl({fixed}, noised)"
    fast = Objective(formula, teacher=teacher)(translator.network, batch)["loss"]
    anchor = logits(teacher if fixed == "teacher" else model, batch, "clean").detach()
    noised = logits(model, batch, "noised")
    assert_same_loss(model, fast, kl(noised, anchor) if reverse else kl(anchor, noised), tolerance(family))


@pytest.mark.parametrize("family", ["marian", "t5", "mbart"])
def test_distillation_is_kl_from_a_teacher_that_never_ends_early(tiny_model, small_chunks, family):
    translator = in_float64(tiny_model(family))
    model, batch, end = translator.model, toy_batch(translator), translator.codec.tokenizer.eos_token_id
    fast = Objective("distil(detached, noised)")(translator.network, batch)["loss"]
    anchor = logits(model, batch, "clean").detach()
    anchor[batch["labels"][batch["labels"] != -100] != end, end] = -1e9
    assert_same_loss(model, fast, kl(anchor, logits(model, batch, "noised")), tolerance(family))


@pytest.mark.parametrize("seed", range(12))
def test_any_sum_of_terms_and_any_chunk_size_match_autograd(monkeypatch, seed):
    rng = torch.Generator().manual_seed(seed)
    tokens, chunk, block, vocabulary = torch.randint(1, 30, (4,), generator=rng).tolist()
    monkeypatch.setattr(chunked, "chunk_sizes", lambda *_: (chunk, block))
    shapes = [(tokens, 5), (tokens, 5), (vocabulary + 1, 5), (vocabulary + 1,)]
    inputs = [torch.randn(shape, generator=rng, dtype=torch.float64).requires_grad_() for shape in shapes]
    a, b, weight, bias = inputs
    labels = torch.randint(vocabulary + 1, (tokens,), generator=rng)
    w = torch.rand(4, generator=rng).tolist()
    views = [("a",), ("b",), ("a", "b"), ("b", "a")]
    summands = [Summand(x, "ce" if len(v) == 1 else "kl", v) for x, v in zip(w, views, strict=True)]
    head = Head(weight, bias, None)
    fast, _ = chunked.chunked_loss(summands, {"a": (a, head), "b": (b, head)}, labels, 0.2)
    p, q, batch = a @ weight.T + bias, b @ weight.T + bias, {"labels": labels}
    plain = w[0] * ce(p, batch, 0.2) + w[1] * ce(q, batch, 0.2) + w[2] * kl(p, q) + w[3] * kl(q, p)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(torch.autograd.grad(3 * fast, inputs), torch.autograd.grad(3 * plain, inputs))


def test_no_tensor_grows_with_tokens_times_vocabulary():
    class Largest(TorchFunctionMode):
        size = 0

        def __torch_function__(self, func, types, args=(), kwargs=None):
            result = func(*args, **(kwargs or {}))
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    def largest(tokens):
        head = Head(torch.randn(2000, 4, requires_grad=True), None, None)
        views = {name: (torch.randn(tokens, 4, requires_grad=True), head) for name in ("clean", "noised")}
        with Largest() as mode:
            chunked.chunked_loss(parse_formula(ADVERSARIAL), views, torch.zeros(tokens, dtype=torch.long))
        return mode.size

    assert largest(512) == largest(2048) < 512 * 2000


def test_both_views_take_one_pass_through_the_model(tiny_model):
    translator = load_translator(tiny_model("t5"), "en", "de")
    rows = []
    translator.model.get_encoder().register_forward_hook(lambda _, __, out: rows.append(len(out[0])))
    Objective(ADVERSARIAL)(translator.network, toy_batch(translator, n=5))
    assert rows == [10]


@pytest.mark.parametrize("family", ["marian", "t5", "mbart", "nllb"])
@pytest.mark.parametrize("recipe", ["robust", "data-switch"])
def test_a_step_reads_no_value_back_from_the_device(tiny_model, family, recipe):
    translator = load_translator(tiny_model(family), "en", "de")
    model, batch = translator.model, toy_batch(translator)
    objective = Objective(load_recipe(recipe).kinds[0]["objective"], teacher=copy.deepcopy(model))
    with reference.Operations() as seen:
        objective(translator.network, batch)["loss"].backward()
    assert "mm" in seen.names
    assert not seen.waits()


def test_an_adapter_on_the_tied_embeddings_gets_its_gradient(tiny_model):
    translator = load_translator(tiny_model("marian"), "en", "de")
    model = get_peft_model(translator.model, LoraConfig(target_modules=["embed_tokens"]))
    Objective(ADVERSARIAL)(Network(model), toy_batch(translator))["loss"].backward()
    adapters = [p for name, p in model.named_parameters() if "lora_embedding_A" in name]
    assert adapters and all(p.grad.any() for p in adapters)


def test_marians_pad_row_gets_no_gradient(tiny_model):
    translator = load_translator(tiny_model("marian"), "en", "de")
    Objective(ADVERSARIAL, label_smoothing=0.1)(translator.network, toy_batch(translator))["loss"].backward()
    rows = translator.model.get_output_embeddings().weight.grad.abs().sum(1)
    assert (rows == 0).nonzero().flatten().tolist() == [translator.codec.pad_id]


def test_under_autocast_the_loss_is_fp32_and_near_float64(tiny_model, device):
    translator = in_float64(tiny_model("marian"))
    model, batch = translator.model, toy_batch(translator)
    exact = reference.data_switch_loss(model, batch, "noised", 1.0, 0.0)
    expected = torch.cat([g.flatten() for g in reference.gradients(model, exact).values()]).float()
    model.float().to(device)
    batch = {name: value.to(device) for name, value in batch.items() if torch.is_tensor(value)}
    with torch.autocast(device, torch.bfloat16):
        loss = Objective(ADVERSARIAL)(translator.network, batch)["loss"]
    found = torch.cat([g.flatten() for g in reference.gradients(model, loss).values()]).cpu()
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx(exact.item(), rel=0.01)
    assert (found - expected).norm() < 0.05 * expected.norm()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("ce(noisy)", "Did you mean 'noised'"),
        ("cee(clean)", "Did you mean 'ce'"),
        ("kl(clean)", "takes 2"),
        ("ce(clean) - kl(clean, noised)", "Cannot read"),
        ("distil(clean, noised)", "must be fixed"),
        ("ce(teacher)", "trains nothing"),
    ],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(RobustMTError, match=message):
        Objective(formula)
