"""`WhitenedAdam` for a stage, fitted to the model as the stage finds it and to clean training text."""

from functools import partial

import torch
from accelerate.utils import broadcast
from datasets import Dataset
from torch import nn

from robust_mt.data.collator import collate_ids, encode_pairs
from robust_mt.models import Translator
from robust_mt.models.inference import inference
from robust_mt.training.arguments import RobustTrainingArguments
from robust_mt.training.methods import build_plan
from robust_mt.training.whitening import WhitenedAdam, input_bases

# Several times the inputs of the widest block, so that every direction in use is seen.
SAMPLE_TOKENS = 10_000


def whitened_optimizer(
    args: RobustTrainingArguments, whole: nn.Module, translator: Translator, pairs: Dataset
) -> WhitenedAdam:
    """`whole` holds the translator's model, and any further weights to train."""
    assert args.whitening
    model, codec, network = translator.model, translator.codec, translator.network
    model.to(args.device)
    trained = {parameter for parameter in model.parameters() if parameter.requires_grad}
    encoder_only = trained <= set(model.get_encoder().parameters())

    def run(rows: list[int]) -> None:
        batch = collate_ids(codec, *encode_pairs(codec, pairs.__getitems__(rows)))
        batch = {name: value.to(args.device) for name, value in batch.items()}
        states = network.encode(batch["input_ids"], batch["attention_mask"])
        if not encoder_only:
            network.decode(batch["decoder_input_ids"], states, batch["attention_mask"])

    plan = build_plan(args, pairs)
    batches = plan.batches(0, min(plan.batches_within(SAMPLE_TOKENS) + 1, plan.batches_per_epoch))
    with inference(model, args.precision):
        bases = input_bases(whole, trained, (partial(run, rows) for rows in batches), args.whitening)
    # Eigenvectors are not unique, and processes that differed in them would take different steps.
    bases = broadcast({name: basis.to(args.device).contiguous() for name, basis in bases.items()})
    # Gradients have too wide a range for fp16.
    dtype = torch.bfloat16 if args.precision == "bf16" else model.dtype
    betas = args.adam_beta1, args.adam_beta2
    return WhitenedAdam(whole, bases, args.learning_rate, betas, args.adam_epsilon, args.weight_decay, dtype)
