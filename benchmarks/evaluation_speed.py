"""Decoding speed against `Seq2SeqTrainer.predict`, run once for each condition with default arguments.

    python benchmarks/evaluation_speed.py --test DATA

Both sides start from text and end with text, in fp32 unless a row says otherwise. `predict` takes one limit
on the output's length, and gets that of the longest source. So an output that loops stops at different
places: it counts in BLEU but not in "Same outputs". Converting the model for CTranslate2 is timed apart.
"""

import argparse
import time
from statistics import fmean
from tempfile import TemporaryDirectory

import torch
from transformers import PrinterCallback, Seq2SeqTrainer, Seq2SeqTrainingArguments

from robust_mt.decoding.engine import engine_class, output_limit
from robust_mt.evaluation.conditions import add_noise, load_kinds, read_test
from robust_mt.evaluation.metrics import corpus_score
from robust_mt.models import load_translator


def stock_predict(translator, conditions, num_beams):
    codec, outputs = translator.codec, []
    with TemporaryDirectory() as folder:
        trainer = Seq2SeqTrainer(
            translator.model,
            Seq2SeqTrainingArguments(folder, predict_with_generate=True, disable_tqdm=True),
            processing_class=codec.tokenizer,
        )
        trainer.remove_callback(PrinterCallback)
        for condition in conditions:
            # No labels: with them, `predict` would also spend a forward pass on the loss.
            rows = [{"input_ids": ids} for ids in codec.encode_source(condition.sources)]
            limit = output_limit(codec, max(len(row["input_ids"]) for row in rows))
            outputs += codec.decode(
                trainer.predict(rows, num_beams=num_beams, max_length=limit + 1).predictions
            )
    return outputs


def timed(function, *args):
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--test", required=True)
    parser.add_argument("--source-lang", default="en")
    parser.add_argument("--target-lang", default="de")
    parser.add_argument("--sentences", type=int, default=50, help="sentences in each condition")
    parser.add_argument("--noise", nargs="*", default=["realistic", "typos", "paper"])
    parser.add_argument("--ratios", nargs="+", type=float, default=[0.1, 0.2])
    parser.add_argument("--num-beams", nargs="+", type=int, default=[1, 4])
    parser.add_argument(
        "--engines", nargs="+", default=["transformers:fp32", "ctranslate2:int8"], metavar="ENGINE:PRECISION"
    )
    args = parser.parse_args()

    translator = load_translator(args.model, args.source_lang, args.target_lang)
    translator.model.to("cuda" if torch.cuda.is_available() else "cpu")
    test = read_test(args.test, (args.source_lang, args.target_lang), args.sentences)
    for name, kind in load_kinds(args.noise, test, args.source_lang).items():
        for ratio in args.ratios:
            add_noise(test, name, kind, ratio, 0, translator)
    conditions = test.conditions
    sources, size = [text for condition in conditions for text in condition.sources], len(test.sources)

    def bleu(outputs):
        parts = (outputs[start : start + size] for start in range(0, len(outputs), size))
        return fmean(corpus_score("bleu", part, test.references, args.target_lang) for part in parts)

    print(
        f"{translator.name} on {translator.model.device}, {torch.get_num_threads()} threads: "
        f"{len(conditions)} conditions of {size} sentences, {len(set(sources))} distinct\n"
    )
    print("| Beams | Engine | Seconds | Speed-up | Mean BLEU | Difference | Same outputs | Set-up seconds |")
    print("| --- " * 8 + "|")
    engine_class("transformers")(translator, 1, "fp32").translate(sources[:8])  # Reads the weights from disk.
    for beams in args.num_beams:
        stock, baseline = timed(stock_predict, translator, conditions, beams)
        print(
            f"| {beams} | Seq2SeqTrainer.predict | {baseline:.1f} | 1.0x | {bleu(stock):.2f} | | | |",
            flush=True,
        )
        for spec in args.engines:
            name, _, precision = spec.partition(":")
            engine, setup = timed(engine_class(name), translator, beams, precision or None)
            translations, seconds = timed(engine.translate, sources)
            outputs = [translation.text for translation in translations]
            pairs = zip(translations, stock, strict=True)
            same = [ours.text == theirs for ours, theirs in pairs if not ours.hit_limit]
            print(
                f"| {beams} | {name}, {engine.precision} | {seconds:.1f} | {baseline / seconds:.1f}x "
                f"| {bleu(outputs):.2f} | {bleu(outputs) - bleu(stock):+.2f} "
                f"| {sum(same)} of {len(same)} | {setup:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
