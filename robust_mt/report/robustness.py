"""`evaluate_robustness`: how fragile is a model, to what, and did training help?"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from robust_mt.errors import RobustMTError
from robust_mt.evaluation import DEFAULT_NOISE, DEFAULT_RATIOS
from robust_mt.evaluation.conditions import NO_NOISE, read_tests
from robust_mt.evaluation.given import examine_outputs
from robust_mt.evaluation.metrics import load_metrics
from robust_mt.noise.base import check_ratio
from robust_mt.report.folder import check_folder
from robust_mt.report.report import Report, make_report


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def evaluate_robustness(
    models: Any = None,
    test: Any = None,
    *,
    outputs: Any = None,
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
    device: str | None = None,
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
    """Score and check models on test sets as given and under noise, and compare each with the first.

    Args:
        models: One, a list, or `{label: model}`: Hub names, folders, exports or `Translator`s.
        test: One test set or a list, each whatever `read_corpus` takes. References are optional.
            Strings name test sets, so source text in memory goes in a list of its own: `[sentences]`.
        outputs: In place of models, translations of one test set: each a file or a list of lines.
        noise: Names, profiles, `Noise` objects or attacks; `"none"` or `[]` for no synthetic noise. An
            attack has `name` and `perturb(translator, sources, targets, ratio, seed)`.
            It is aimed at the first model.
        ratios: The shares of words to change. Each kind is tried at each.
        noisy: Test sets of real noisy text. They get no synthetic noise, and lead the verdict.
        twins: Pairs of test sets, `(as typed, normalised)`. Sets with equal references are paired anyway.
        raw: Score stock generation, with no safeguards. The checks run both ways in any case.
        glossary: A file of terms, or `{term: translation}` with None for a term to keep.
        engine: `transformers` or `ctranslate2`.
        precision: `fp32`, `bf16`, `fp16` or, with CTranslate2, `int8`.
        device: `cpu`, `cuda` or `cuda:N`. By default, models given by name go to the GPU if there is one.
        metrics: Further metrics of the `evaluate` library, by name or path.
        max_sentences: Use only the first sentences of each test set.
        output_dir: Where to write `report.html`, `report.json` and `outputs/`.
        training: A run's `summary.json`, for the training curves.
    """
    ratios = sorted({float(check_ratio(ratio)) for ratio in as_list(ratios)} - {0})
    specs = [spec for i, spec in enumerate(as_list(noise)) if spec not in [NO_NOISE, *as_list(noise)[:i]]]
    if max_sentences is not None and max_sentences < 1:
        raise RobustMTError(f"--max-sentences must be at least 1, not {max_sentences}.")
    if raw and glossary is not None:
        raise RobustMTError("--raw is the model alone, which knows no glossary. Leave out one of the two.")
    given = list(models.values()) if isinstance(models, Mapping) else as_list(models)
    if bool(given) == bool(outputs):
        raise RobustMTError("Give either models with --model, or existing translations with --outputs.")
    if output_dir is not None:
        check_folder(Path(output_dir), with_training=training is not None)
    extras = load_metrics(as_list(metrics))
    languages, reading = (source_lang, target_lang), {"columns": columns, "encoding": encoding}
    if outputs:
        first, *further = read_tests(test, noisy, twins, languages, max_sentences=max_sentences, **reading)
        if further or glossary is not None or (specs and noise is not DEFAULT_NOISE):
            raise RobustMTError("--outputs scores one test set as given, so with no --noise or --glossary.")
        systems = outputs if isinstance(outputs, Mapping) else as_list(outputs)
        evidence = examine_outputs(systems, first, languages, **reading)
    else:
        from robust_mt.evaluation.candidates import Options, examine_models, load_candidates

        options = Options(
            raw, glossary, engine, num_beams, precision, device, source_prefix, trust_remote_code
        )
        labels = list(map(str, models)) if isinstance(models, Mapping) else []
        candidates = load_candidates(given, labels, languages, options)
        codec = candidates[0].codec
        # As the user spelt them, since they choose files and columns.
        languages = source_lang or codec.source_lang, target_lang or codec.target_lang
        tests = read_tests(test, noisy, twins, languages, max_sentences=max_sentences, **reading)
        evidence = examine_models(candidates, tests, specs, ratios, seed)
    report = make_report(evidence, extras, training)
    if output_dir is not None:
        report.save(output_dir)
    return report
