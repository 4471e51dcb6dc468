"""What test_distributed.py launches: every check, on two processes, first under DDP and then under FSDP2.

A launch takes longer than all the checks, so they share one. A check that passes leaves a file.
"""

import gc
import os
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from accelerate.state import AcceleratorState, DistributedType, PartialState
from accelerate.utils import gather_object
from transformers import AutoModelForSeq2SeqLM

from robust_mt import RobustMTError, load_translator, translate_texts
from robust_mt.decoding.engine import Engine
from robust_mt.evaluation.metrics import corpus_score
from robust_mt.pipeline.folder import claimed
from robust_mt.training.methods import build_validation
from tests import reference
from tests.runs import (
    DEFAULT,
    Steps,
    assert_equation_1,
    assert_gradient,
    assert_identical,
    at_step,
    dataset,
    differ,
    first_gradient,
    make_trainer,
    on,
    run,
    saved_weights,
    small_disk,
    weights_of,
    whole_batch,
)
from tests.toy import toy_pairs
from tests.training.two_passes import TwoPasses, assert_two_pass_gradient

RANK = int(os.environ.get("RANK", 0))
FAMILIES = ("marian", "t5", "mt5", "m2m100", "other")
# Eight pairs make one step: two processes, with two batches of two pairs each.
ONE_STEP = {"max_tokens": 800, "per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}


def assert_shared(value):
    mine, theirs = gather_object([value])
    assert_identical(mine, theirs)


def default_run(model, folder, accumulation):
    settings = {"num_stages": 1, "eval_steps": 4, "gradient_accumulation_steps": accumulation}
    return run(model, folder, **DEFAULT | settings)


def the_model_is_wrapped(models, folder):
    trainer = make_trainer(models["t5"], folder, max_steps=1)
    trainer.train()
    assert trainer.args.world_size == torch.distributed.get_world_size() == 2
    if folder.parent.name == "ddp":
        assert isinstance(trainer.model_wrapped, torch.nn.parallel.DistributedDataParallel)
    else:
        assert isinstance(trainer.model.encoder.block[0], torch.distributed.fsdp.FSDPModule)
        assert all(weight.to_local().numel() < weight.numel() for weight in trainer.model.parameters())


def the_gradient_is_that_of_one_process(models, folder):
    for family in FAMILIES:
        settings = {"dropout": 0, "label_smoothing_factor": 0.1, "gradient_checkpointing": family == "mt5"}
        trainer = make_trainer(
            reference.in_float64(models[family]), folder, toy_pairs(8), **settings, **ONE_STEP
        )
        own = sum(len(batch["target_positions"]) for batch in list(trainer.get_train_dataloader())[:2])
        assert len(set(gather_object([own]))) == 2
        assert_equation_1(trainer, models[family], 0.1)


def the_teacher_stays_the_original(models, folder):
    translator, teacher = (reference.in_float64(models["marian"]) for _ in range(2))
    trainer = make_trainer(translator, folder, toy_pairs(8), objective="kl(teacher, noised)", **ONE_STEP)
    first_gradient(trainer)
    student = reference.in_float64(models["marian"]).model
    student.load_state_dict(weights_of(trainer.model), strict=False)
    assert differ(weights_of(student), weights_of(teacher.model))
    found, batch = first_gradient(trainer), whole_batch(trainer)
    loss = reference.kl(
        reference.logits(teacher.model, batch, "clean"), reference.logits(student, batch, "noised")
    )
    assert_gradient(found, student, loss / len(batch["target_positions"]))


def a_hook_has_two_passes_and_weights(models, folder):
    translator = reference.in_float64(models["marian"])
    trainer = make_trainer(translator, folder, toy_pairs(8), {"loss_hook": TwoPasses()}, **ONE_STEP)
    assert_two_pass_gradient(trainer, models["marian"])


def layerdrop_trains_with_and_without_checkpointing(models, folder):
    for checkpointing in (False, True):
        translator = load_translator(models["m2m100"], "en", "de")
        translator.model.get_encoder().layerdrop = translator.model.get_decoder().layerdrop = 0.5
        before, extra = weights_of(translator.model), {"loss_hook": TwoPasses()}
        trainer = make_trainer(translator, folder, None, extra, gradient_checkpointing=checkpointing)
        torch.manual_seed(RANK)
        trainer.train()
        assert differ(before, weights_of(trainer.model))
        assert_shared(weights_of(trainer.model))


def bf16_leaves_the_loss_in_fp32(models, folder):
    half, full = (
        make_trainer(models["t5"], folder, max_steps=1, precision=precision).train().training_loss
        for precision in ("bf16", "fp32")
    )
    assert half != full and half == pytest.approx(full, rel=2e-3)


def each_validation_example_is_scored_once(models, folder):
    valid = dataset(toy_pairs(5, 1))
    settings = {"predict_with_generate": True, "generation_max_length": 5, "per_device_eval_batch_size": 2}
    trainer = make_trainer(models["t5"], folder, max_steps=2, metric_for_best_model="chrf", **settings)
    trainer.train()
    trainer.save_model()
    saved, hybrid = load_translator(folder), build_validation(trainer.args, trainer.translator.codec, valid)
    assert_identical(weights_of(saved.model), weights_of(trainer.model))

    with mock.patch.object(Engine, "translate", autospec=True, side_effect=Engine.translate) as spy:
        score = trainer.evaluate(valid)["eval_chrf"]
    assert sorted(gather_object(spy.call_args.args[1])) == sorted(hybrid.sources + hybrid.noised)
    outputs = translate_texts(saved, hybrid.sources + hybrid.noised, raw=True)
    assert score == corpus_score("chrf", outputs, [hybrid.targets * 2], "de")

    # One batch of five pairs, so the second process has nothing to do.
    trainer.args.metric_for_best_model, batch = "loss", trainer.data_collator(list(valid))
    loss = reference.ce(reference.logits(saved.model, batch, "clean"), batch) / len(batch["target_positions"])
    assert trainer.evaluate(valid)["eval_clean"] == pytest.approx(loss.item(), rel=1e-5)
    assert len(trainer.predict(valid).predictions) == 5


def every_process_starts_a_stage_from_the_best_checkpoint(models, folder):
    for family, settings in [("mt5", {}), ("t5", {"lora_rank": 2})]:
        seen = {}

        def keep(args, state, model, seen=seen, **_):
            seen[args.stage, state.global_step] = weights_of(model)

        losses = [{"score": loss, "clean": loss, "noised": loss} for loss in (1, 2, 2, 1)]
        with mock.patch("robust_mt.training.validation.HybridValidation.__call__", side_effect=losses):
            callbacks = [on("train_begin", keep), on("step_end", keep)]
            result = run(models[family], folder / family, callbacks=callbacks, **settings)
        assert differ(seen[1, 2], seen[1, 4])
        assert_identical(seen[2, 0], seen[1, 2])
        assert_shared(seen[2, 4])
        if not settings:
            assert_identical(weights_of(AutoModelForSeq2SeqLM.from_pretrained(result.model_dir)), seen[2, 4])


def only_the_main_process_writes_shared_files(models, folder):
    written = []

    def audit(event, details):
        if (
            event == "open"
            and str(details[0]).startswith(str(folder))
            and details[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            written.append(Path(details[0]).name)

    sys.addaudithook(audit)
    with mock.patch("torch.save", wraps=torch.save) as save:
        run(models["marian"], folder, num_stages=1, stage_steps=1)
    written += [Path(call.args[1]).name for call in save.call_args_list]
    if RANK:
        assert set(written) - {"optimizer-2-of-2.pt"} == {"rng_state_1.pth"}
    else:
        assert {"config.json", ".summary.json.partial"} <= set(written)


def a_signal_or_a_full_disk_on_one_process_stops_both_and_they_resume(models, folder):
    def train(place, *callbacks):
        settings = {"stage_steps": [7, 2], "eval_steps": 3, "gradient_accumulation_steps": 2}
        return run(models["with-dropout"], folder / place, callbacks=callbacks, **settings)

    expected = saved_weights(train("unbroken").model_dir)
    with pytest.raises(KeyboardInterrupt, match="checkpoint is saved"):
        train("broken", at_step(1, 4, lambda **_: RANK and signal.raise_signal(signal.SIGTERM)))
    for full in (0, 1):
        with small_disk() as limit, pytest.raises(RobustMTError, match="disk full"):
            train("broken", at_step(1, 6, lambda full=full, limit=limit, **_: full == RANK and limit(5000)))
    steps = Steps()
    assert_identical(saved_weights(train("broken", steps).model_dir), expected)
    assert steps.trained == [(1, 6), (1, 7), (2, 1), (2, 2)]


def the_default_recipe_takes_the_steps_of_one_process(models, folder):
    expected = saved_weights(folder.parents[1] / "one-process" / "model")
    found = saved_weights(default_run(models["t5"], folder, accumulation=1).model_dir)
    start = saved_weights(models["t5"])
    error, moved = (sum((other[n] - expected[n]).square().sum() for n in start) for other in (found, start))
    assert error < 1e-4 * moved


def a_non_finite_loss_on_one_process_stops_both(models, folder):
    def poison(model, **_):
        if RANK:
            model.get_encoder().layers[0].fc1.register_forward_hook(lambda *io: io[2] * float("nan"))

    with pytest.raises(RobustMTError, match="no longer finite, at step 3"):
        run(models["marian"], folder, callbacks=[at_step(1, 2, poison)])
    assert [path.name for path in folder.glob("*/checkpoint-*")] == ["checkpoint-2"]


def advgen_trains_the_same_weights_on_both(models, folder):
    seen = []

    def keep(*_, model, optimizer, **__):
        trained = [weight for group in optimizer.param_groups for weight in group["params"]]
        own = [weight.detach().clone() for weight in trained if weight not in set(model.parameters())]
        seen.append(weights_of(model) | {f"loss_hook.{n}": weight for n, weight in enumerate(own)})

    watch = [on(event, keep) for event in ("train_begin", "train_end")]
    settings = {"noise": "advgen", "objective": "ce(clean) + ce(noised)", "advgen_lm_warmup_tokens": 200}
    run(models["m2m100"], folder, stage_steps=2, callbacks=watch, **settings)
    assert_shared(seen)
    assert_identical(seen[2], seen[1])
    assert differ({name: weight for name, weight in seen[0].items() if "loss_hook" in name}, seen[1])


def a_folder_that_the_processes_do_not_share_is_refused(models, folder):
    with pytest.raises(RobustMTError, match="shared disk"), claimed(folder / f"node-{RANK}"):
        pass


BOTH = [
    the_model_is_wrapped,
    the_gradient_is_that_of_one_process,
    the_teacher_stays_the_original,
    a_hook_has_two_passes_and_weights,
    layerdrop_trains_with_and_without_checkpointing,
    bf16_leaves_the_loss_in_fp32,
    each_validation_example_is_scored_once,
    every_process_starts_a_stage_from_the_best_checkpoint,
    only_the_main_process_writes_shared_files,
    a_signal_or_a_full_disk_on_one_process_stops_both_and_they_resume,
    the_default_recipe_takes_the_steps_of_one_process,
    a_non_finite_loss_on_one_process_stops_both,
]
CHECKS = {
    "ddp": [
        *BOTH,
        advgen_trains_the_same_weights_on_both,
        a_folder_that_the_processes_do_not_share_is_refused,
    ],
    "fsdp": BOTH,
}


def fsdp_on_cpus():
    """Accelerate reads the launcher's FSDP settings anywhere, but takes these steps only on a GPU."""
    stock = AcceleratorState.__init__

    def forced(state, *args, fsdp_plugin=None, **kwargs):
        stock(state, *args, **kwargs)
        if fsdp_plugin is not None:
            state.distributed_type = PartialState._shared_state["distributed_type"] = DistributedType.FSDP
            state.fsdp_plugin = fsdp_plugin
            if state.mixed_precision != "no":
                fsdp_plugin.set_mixed_precision(state.mixed_precision)

    return mock.patch.object(AcceleratorState, "__init__", forced)


def main(root, *folders):
    models = dict(zip((*FAMILIES, "with-dropout"), folders, strict=True))
    gc.freeze()
    for mode, checks in CHECKS.items():
        forced = (
            fsdp_on_cpus() if mode == "fsdp" else mock.patch.dict(os.environ, ACCELERATE_USE_FSDP="false")
        )
        with forced, mock.patch("robust_mt.pipeline.run.write_report"):
            for check in checks:
                check(models, root / mode / check.__name__)
                (root / f"{mode}-{check.__name__}-{RANK}").touch()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
