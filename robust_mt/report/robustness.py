"""`evaluate_robustness`: how fragile is a model, to what, and did training help?"""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

from robust_mt.decoding.engine import engine_class
from robust_mt.decoding.texts import load_decoder
from robust_mt.errors import RobustMTError
from robust_mt.evaluation import DEFAULT_NOISE, DEFAULT_RATIOS
from robust_mt.evaluation.analyses import SAMPLE_SIZE
from robust_mt.evaluation.bootstrap import SAMPLES
from robust_mt.evaluation.candidates import Candidate, load_models
from robust_mt.evaluation.conditions import (
    NO_NOISE,
    distinct_names,
    find_twins,
    load_kinds,
    make_conditions,
    read_test,
    read_tests,
)
from robust_mt.evaluation.metrics import ExtraMetric
from robust_mt.evaluation.scoring import Scores
from robust_mt.evaluation.signs import failure_signs, target_unknown_rate
from robust_mt.noise.base import check_ratio
from robust_mt.report.examples import find_examples
from robust_mt.report.folder import Layout, check_folder
from robust_mt.report.report import Report


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def score_rows(
    scores: Scores, candidates: list[Candidate], extras: list[ExtraMetric], layout: Layout
) -> list[dict[str, Any]]:
    rows = []
    for candidate in candidates:
        model, codec = candidate.label, candidate.translator.codec
        for test, conditions in scores.tests.items():
            target_unk_rate = target_unknown_rate(codec, test.references)
            for each in conditions:
                outputs = scores.outputs[model][each]
                changed = each.clean and fmean(map(str.__ne__, each.sources, each.clean.sources))
                rows.append(
                    scores.row(model, each)
                    | {metric.name: metric(each.sources, outputs, test.references) for metric in extras}
                    | {"sentences": len(outputs), "changed_rate": changed, "target_unk_rate": target_unk_rate}
                    | failure_signs(codec, each, [candidate.known[source] for source in each.sources])
                    | {"source_file": layout.source(each), "output_file": layout.output(model, each)}
                )
    return rows


def load_metrics(names: list[Any]) -> list[ExtraMetric]:
    """BLEU and chrF are always there. A further metric's name must not take the place of another column."""
    extras = [ExtraMetric(name) for name in dict.fromkeys(names) if str(name).lower() not in ("bleu", "chrf")]
    taken = ["model", "test", "noise", "ratio", "bleu", "chrf", "consistency", "sentences", "length_ratio"]
    columns = distinct_names([*taken, *(metric.name for metric in extras)], "{}_{}")[len(taken) :]
    for metric, name in zip(extras, columns, strict=True):
        metric.name = name
    return extras


def evaluate_robustness(
    models: Any,
    test: Any = None,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    noise: Any = DEFAULT_NOISE,
    ratios: float | Sequence[float] = DEFAULT_RATIOS,
    noisy: Any = None,
    twins: Sequence[tuple[Any, Any]] = (),
    raw: bool = False,
    glossary: Any = None,
    num_beams: int = 1,
    engine: str = "transformers",
    precision: str | None = None,
    metrics: str | Path | Sequence[str | Path] = (),
    max_sentences: int | None = None,
    seed: int = 0,
    output_dir: str | Path | None = None,
    training: Mapping[str, Any] | None = None,
    columns: Any = None,
    encoding: str = "utf-8",
    source_prefix: str | None = None,
    trust_remote_code: bool = False,
) -> Report:
    """Score models on test sets as given and under noise, and compare each with the first.

    Args:
        models: One, a list, or `{label: model}`: Hub names, folders or `Translator`s.
        test: One test set or a list, each whatever `read_corpus` takes. References are optional.
            Strings name test sets, so source text in memory goes in a list of its own: `[sentences]`.
        noise: Names, profiles, `Noise` objects or attacks; `"none"` or `[]` for no synthetic noise. An
            attack has `name` and `perturb(translator, sources, targets, ratio, seed)`.
            It is aimed at the first model.
        ratios: The shares of words to change. Each kind is tried at each.
        noisy: Test sets of real noisy text. They get no synthetic noise, and lead the verdict.
        twins: Pairs of test sets, `(as typed, normalised)`. Sets with equal references are paired anyway.
        engine: `transformers` or `ctranslate2`.
        precision: `fp32`, `bf16`, `fp16` or, with CTranslate2, `int8`.
        metrics: Further metrics of the `evaluate` library, by name or path.
        max_sentences: Use only the first sentences of each test set.
        output_dir: Where to write `report.html`, `report.json` and `outputs/`.
        training: A run's `summary.json`, for the training curves.
    """
    ratios = sorted({float(check_ratio(ratio)) for ratio in as_list(ratios)} - {0})
    specs = [spec for i, spec in enumerate(as_list(noise)) if spec not in [NO_NOISE, *as_list(noise)[:i]]]
    if max_sentences is not None and max_sentences < 1:
        raise RobustMTError(f"--max-sentences must be at least 1, not {max_sentences}.")
    engine_class(engine).check(num_beams, precision)
    if output_dir is not None:
        check_folder(Path(output_dir), with_training=training is not None)
    extras = load_metrics(as_list(metrics))

    given = list(models.values()) if isinstance(models, Mapping) else as_list(models)
    options = {"source_prefix": source_prefix, "trust_remote_code": trust_remote_code}
    translators = load_models(given, (source_lang, target_lang), **options)
    labels = distinct_names(
        map(str, models) if isinstance(models, Mapping) else (t.name for t in translators)
    )
    for translator in translators:
        engine_class(engine).check_model(translator)
    make_engine = partial(
        load_decoder,
        raw=raw,
        glossary=glossary,
        num_beams=num_beams,
        precision=precision,
        engine=engine,
    )
    first, *others = candidates = [
        Candidate(label, translator, isinstance(model, str | Path), make_engine)
        for label, translator, model in zip(labels, translators, given, strict=True)
    ]
    codec = first.translator.codec
    # As the user spelt them, since they choose files and columns.
    languages = (source_lang or codec.source_lang, target_lang or codec.target_lang)
    read = partial(
        read_test, languages=languages, max_sentences=max_sentences, columns=columns, encoding=encoding
    )
    tests = read_tests(test, noisy, twins, read, languages)
    kinds = {each: load_kinds(specs, each, codec.source_lang) for each in tests}

    with first.running():
        find_twins(tests, first.translate, codec.target_lang)
        conditions = make_conditions(kinds, ratios, seed, first.translator)
        analyses = first.examine(conditions, seed)
    for candidate in others:
        with candidate.running():
            analyses += candidate.examine(conditions, seed)

    outputs = {c.label: {each: c.translate(each.sources) for each in conditions} for c in candidates}
    scores, layout = Scores(outputs, codec.target_lang), Layout(labels, conditions)
    data = {
        "models": labels,
        "source_lang": codec.source_lang,
        "target_lang": codec.target_lang,
        "settings": {
            "engine": engine,
            "engine_version": version(engine),
            "precision": {candidate.label: candidate.precision for candidate in candidates},
            "raw": raw,
            "num_beams": num_beams,
            "seed": seed,
            "metrics": [metric.name for metric in extras],
            "bootstrap_samples": SAMPLES,
            "analysis_sample": SAMPLE_SIZE,
        },
        "tests": [
            each.summary()
            | {"signatures": scores.signatures[each.name], "reference_files": layout.references(each)}
            for each in tests
        ],
        "scores": score_rows(scores, candidates, extras, layout),
        "comparisons": scores.comparisons(),
        "fragility": scores.fragility(),
        "gaps": scores.gaps(),
        "analyses": analyses,
        "training": training and {key: training.get(key) for key in ("outcome", "metric", "stages")},
    }
    report = Report(data, find_examples(scores), layout.files(outputs))
    if output_dir is not None:
        report.save(output_dir)
    return report
