"""What a reader must know before trusting the figures."""

from collections.abc import Iterator

from robust_mt.evaluation.labels import Entry, grouped

SMALL_TEST = 100


def _about_test(test: Entry) -> Iterator[str]:
    name, size = test["name"], test["sentences"]
    if test["shortened"]:
        yield f"Only the first {size:,} sentences of {name} were used."
    if size < SMALL_TEST:
        yield f"{name} is small (n = {size}), so a real difference may not show as significant."
    if test["skipped"]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in test["skipped"].items())
        yield f"Rows of {name} were skipped: {reasons}."
    if not test["references"]:
        yield f"{name} has no references, so nothing here shows how good its translations are."


def _about_model(model: str, rows: list[Entry], raw: bool) -> Iterator[str]:
    total = sum(row["sentences"] for row in rows)
    if raw and (stopped := sum(row["hit_limit"] for row in rows)):
        yield f"{model}: {stopped:,} of {total:,} outputs were stopped by the length limit."
    if raw and (split := sum(row["split"] for row in rows)):
        yield f"{model}: {split:,} of {total:,} inputs were too long, and were translated in parts."
    for side, key in (("source", "source_unk_rate"), ("reference", "target_unk_rate")):
        worst = max(rows, key=lambda row: row[key] or 0)
        if (worst[key] or 0) >= 0.02:
            yield f"{model}: up to {worst[key]:.0%} of the {side} tokens of {worst['test']} are <unk>."
    for row in rows:
        if not row["ratio"] and row["bleu"] is not None and row["bleu"] < 2:
            yield (
                f"{model} scores under 2 BLEU on {row['test']} as given. "
                "Check the languages, and that the references line up with the sources."
            )


def _losses(row: Entry) -> Iterator[str]:
    # It imports torch, which a report on given translations does without.
    from robust_mt.decoding.safe import describe_losses

    for reason, lines in row["lost"].items():
        (sentence,) = describe_losses({line: [reason] for line in lines})
        yield f"{row['model']} on {row['test']}, in spite of the safeguards: {sentence}"


def cautions(data: Entry) -> Iterator[str]:
    models, rows = data["models"], data["scores"]
    for test in data["tests"]:
        yield from _about_test(test)
    for model, own in grouped(rows, "model").items():
        yield from _about_model(model, own, data["settings"].get("raw"))
    for row in rows:
        if row["lost"] and not row["ratio"] and row["model"] in (models[1:] or models):
            yield from _losses(row)
    if unchanged := {f"{row['noise']} ({row['test']})": 0 for row in rows if row["changed_rate"] == 0}:
        yield f"Noise that changed no sentence at some ratio: {', '.join(unchanged)}."
    if "engine" in data["settings"] and all(row["test"] for row in data["checks"]):
        yield f"No probes were run, since {models[0]} could translate none of the first ones."
