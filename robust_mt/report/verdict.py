"""The report's figures in plain words. Nothing is called better or worse unless the test says so."""

from typing import Any

from robust_mt.evaluation.labels import METRICS, TITLES, signed

Entry = dict[str, Any]

WHERE = {
    "real": "on real noisy text",
    "synthetic": "under synthetic noise",
    "clean": "on clean text",
    "given": "on the test text as given",
}
STANDINGS = {
    "better": "significantly better",
    "worse": "significantly worse",
    "mixed": "better in BLEU but worse in chrF",
    "same": "not significantly different",
}
CONSISTENCY_STANDINGS = {
    "better": "significantly more consistent",
    "worse": "significantly less consistent",
    "same": "not significantly different in consistency",
}
SMALL_TEST = 100


def listed(items: list[str], last: str) -> str:
    return f"{', '.join(items[:-1])}{last}{items[-1]}" if len(items) > 1 else items[0]


def judged_metrics(entry: Entry) -> list[str]:
    return list(METRICS) if "bleu" in entry else ["consistency"]


def outcome(comparison: Entry) -> str:
    """BLEU decides a gain, but a significant loss in either metric counts as a loss."""
    tests = [comparison[name] for name in judged_metrics(comparison)]
    gain = tests[0]["significant"] and tests[0]["change"] > 0
    loss = any(test["significant"] and test["change"] < 0 for test in tests)
    return "mixed" if gain and loss else "better" if gain else "worse" if loss else "same"


def change_text(name: str, test: Entry) -> str:
    judgement = "significant" if test["significant"] else "not significant"
    return (
        f"{TITLES[name]} {test['before']:.1f} to {test['after']:.1f} ({signed(test['change'])}, {judgement})"
    )


def standing(comparison: Entry) -> str:
    result = outcome(comparison)
    if "bleu" not in comparison:
        return CONSISTENCY_STANDINGS[result]
    return STANDINGS[result] + " in BLEU" * (result == "same" and comparison["chrf"]["significant"])


def summary(comparisons: list[Entry]) -> str:
    """Where a model is better, worse or neither. Test sets are named where those of one kind disagree."""
    tests: dict[str, dict[str, list[str]]] = {}
    for each in comparisons:
        tests.setdefault(standing(each), {}).setdefault(each["kind"], []).append(each["test"])
    claims = []
    for words, kinds in tests.items():
        places = []
        for kind, names in kinds.items():
            everywhere = len(names) == sum(each["kind"] == kind for each in comparisons)
            places.append(WHERE[kind] if everywhere else f"{WHERE[kind]} ({', '.join(names)})")
        claims.append(f"{words} {listed(places, ' or ' if words.startswith('not') else ' and ')}")
    return listed(claims, ", and ")


def comparison_verdict(data: Entry, model: str) -> tuple[str, list[str]]:
    first, own = data["models"][0], [each for each in data["comparisons"] if each["model"] == model]
    if all(each["identical"] for each in own):
        return f"{model} gives the same translations as {first} in every condition that was scored.", []
    closed = {gap["test"]: gap.get("bleu") for gap in data["gaps"] if gap["model"] == model}
    details = []
    for each in own:
        changes = "; ".join(change_text(name, each[name]) for name in judged_metrics(each))
        result = "the same outputs" if each["identical"] else changes
        text = f"{model} {WHERE[each['kind']]} ({each['test']}): {result}."
        gap = closed.get(each["test"])
        if gap and gap["closed"] is not None and outcome(each) == "better":
            text += f" That closes {gap['closed']:.0%} of the gap to the normalised text."
        details.append(text)
    return f"Against {first}, {model} is {summary(own)}.", details


def cost_text(entry: Entry) -> str:
    ratios = listed([f"{ratio:g}" for ratio in entry["ratios"]], " and ")
    where = "Real noise" if entry["kind"] == "real" else f"Noise {entry['noise']} at {ratios}"
    changes = [change_text(name, entry[name]) for name in METRICS if name in entry]
    changes.append(f"consistency {entry['consistency']:.1f}")
    return f"{where} ({entry['test']}): {'; '.join(changes)}."


def fragility_verdict(data: Entry) -> tuple[str, list[str]]:
    model, entries = data["models"][0], sorted(data["fragility"], key=lambda entry: entry["kind"])
    given = [row for row in data["scores"] if not row["ratio"] and row["bleu"] is not None]
    plain = [f"{row['bleu']:.1f} BLEU and {row['chrf']:.1f} chrF on {row['test']}" for row in given]
    if not entries:
        scores = f"{model} scores {'; '.join(plain)}. " if plain else ""
        return f"{scores}No noisy text was compared with clean text, so fragility was not measured.", []
    details = [cost_text(entry) for entry in entries] + [f"As given: {text}." for text in plain]
    scored = [entry for entry in entries if "bleu" in entry]
    if not scored:
        worst = min(entries, key=lambda entry: (entry["kind"], entry["consistency"]))
        noise = "real noise" if worst["kind"] == "real" else f"noise of kind {worst['noise']}"
        value = f"{worst['consistency']:.1f} out of 100"
        return (
            f"{model} has a consistency of {value} under {noise}, where 100 means no change in its output.",
            details,
        )
    claims = []
    for kind in ("real", "synthetic"):
        group = [entry for entry in scored if entry["kind"] == kind]
        harms = [e for e in group if e["bleu"]["significant"] and e["bleu"]["change"] < 0]
        if harms:
            worst = min(harms, key=lambda entry: entry["bleu"]["after"] / entry["bleu"]["before"])
            lost = -worst["bleu"]["change"] / worst["bleu"]["before"]
            if kind == "real":
                claims.append(f"loses {lost:.0%} of its BLEU on real noisy text ({worst['test']})")
            else:
                name = f"{worst['noise']} on {worst['test']}" if len(data["tests"]) > 1 else worst["noise"]
                most = ", the most harmful kind tried" if len(group) > 1 else ""
                claims.append(f"loses {lost:.0%} of its BLEU under synthetic noise ({name}{most})")
        elif group:
            claims.append(f"shows no significant loss of BLEU {WHERE[kind]}")
    return f"{model} {listed(claims, ', and ')}.", details


def cautions(data: Entry) -> list[str]:
    """What a reader must know before trusting the figures."""
    found = []
    for test in data["tests"]:
        name, size = test["name"], test["sentences"]
        if test["shortened"]:
            found.append(f"Only the first {size:,} sentences of {name} were used.")
        if size < SMALL_TEST:
            found.append(f"{name} is small (n = {size}), so a real difference may not show as significant.")
        if test["skipped"]:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in test["skipped"].items())
            found.append(f"Rows of {name} were skipped: {reasons}.")
        if not test["references"]:
            found.append(
                f"{name} has no references. Consistency shows how steady the output is, not how good."
            )
    for model in data["models"]:
        rows = [row for row in data["scores"] if row["model"] == model]
        total = sum(row["sentences"] for row in rows)
        if stopped := sum(row["hit_limit"] for row in rows):
            found.append(f"{model}: {stopped:,} of {total:,} outputs were stopped by the length limit.")
        if data["settings"].get("raw", True) and (split := sum(row["split"] for row in rows)):
            found.append(
                f"{model}: {split:,} of {total:,} inputs were too long, and were translated in parts."
            )
        for side, key in (("source", "source_unk_rate"), ("reference", "target_unk_rate")):
            worst = max(rows, key=lambda row: row[key] or 0)
            if (worst[key] or 0) >= 0.02:
                found.append(
                    f"{model}: up to {worst[key]:.0%} of the {side} tokens of {worst['test']} are <unk>."
                )
        for row in rows:
            if not row["ratio"] and row["bleu"] is not None and row["bleu"] < 2:
                found.append(
                    f"{model} scores under 2 BLEU on {row['test']} as given, so noise can show little. "
                    "Check the languages, and that the references line up with the sources."
                )
    unchanged = {f"{row['noise']} ({row['test']})": 0 for row in data["scores"] if row["changed_rate"] == 0}
    if unchanged:
        found.append(f"Noise that changed no sentence at some ratio: {', '.join(unchanged)}.")
    return found


def judge(data: Entry) -> Entry:
    """The verdict: a headline for each model that is judged, the findings behind it, and cautions."""
    if data["comparisons"]:
        verdicts = [comparison_verdict(data, model) for model in data["models"][1:]]
    elif len(data["models"]) > 1:
        verdicts = [("Without references or noise there is nothing to compare the models on.", [])]
    else:
        verdicts = [fragility_verdict(data)]
    return {
        "headlines": [headline for headline, _ in verdicts],
        "findings": [finding for _, findings in verdicts for finding in findings],
        "cautions": cautions(data),
    }
