"""The report's figures in plain words. Nothing is called better or worse unless the test says so."""

from collections.abc import Iterator

from robust_mt.evaluation.labels import DECODINGS, TITLES, Entry, figure, grouped, signed

WHERE = {
    "real": "on real noisy text",
    "synthetic": "under synthetic noise",
    "clean": "on clean text",
    "given": "on the test text as given",
}
ADVICE = {
    "ship": "Ship",
    "reject": "Do not ship",
    "review": "Read a sample before shipping",
    "keep": "No reason to ship",
}
LISTS = {"worse": "What got worse", "better": "What got better", "findings": "No clear change"}
CHECKS_NAMED = 4
UNCHANGED = "Nothing new to ship: training delivered the original model, unchanged."


def listed(items: list[str], last: str = " and ") -> str:
    return f"{', '.join(items[:-1])}{last}{items[-1]}" if len(items) > 1 else items[0]


def judged_metrics(entry: Entry) -> dict[str, Entry]:
    """Each metric's test. Consistency counts only where there are no references."""
    unjudged = "consistency" if "bleu" in entry else None
    return {name: test for name, test in entry.items() if isinstance(test, dict) and name != unjudged}


def outcome(comparison: Entry) -> str:
    """The first metric decides a gain, but a significant loss in any of them counts as a loss."""
    outcomes = [test["outcome"] for test in judged_metrics(comparison).values()]
    return "worse" if "worse" in outcomes else outcomes[0]


def changes_text(entry: Entry) -> str:
    return "; ".join(
        f"{TITLES.get(name, name)} {figure(test['before'], name)} to {figure(test['after'], name)} "
        f"({signed(test['change'], name)}, {'significant' if test['significant'] else 'not significant'})"
        for name, test in judged_metrics(entry).items()
    )


def comparison_text(comparison: Entry, gaps: list[Entry]) -> str:
    model, test = comparison["model"], comparison["test"]
    changes = "the same outputs" if comparison["identical"] else changes_text(comparison)
    text = f"{model} {WHERE[comparison['kind']]} ({test}): {changes}."
    gap = next((gap.get("bleu") for gap in gaps if (gap["model"], gap["test"]) == (model, test)), None)
    if gap and gap["closed"] is not None and outcome(comparison) == "better":
        text += f" That closes {gap['closed']:.0%} of the gap to the normalised text."
    return text


def checks_text(checks: list[Entry]) -> Iterator[str]:
    """A sentence for each model, set of lines and decoding."""

    def count(row: Entry) -> str:
        if row["drift"] is not None:
            return f"{row['name']} of {row['drift']:.1f} chrF"
        before = "" if row["failed_before"] is None else f" (before: {row['failed_before']:,})"
        return f"{row['name']} in {row['failed']:,} of {row['lines']:,} lines{before}"

    for (model, test, how), rows in grouped(checks, "model", "test", "decoding").items():
        decoded = f", {DECODINGS[how]}" if how else ""
        yield f"{model} on {test or 'probes'}{decoded}: {'; '.join(map(count, rows))}."


def places(comparisons: list[Entry], checks: list[Entry], wanted: str) -> Iterator[str]:
    """Where a model has the `wanted` outcome. Test sets are named where those of one kind disagree."""
    for kind, own in grouped(comparisons, "kind").items():
        if tests := [each for each in own if outcome(each) == wanted]:
            metric = "" if "bleu" in tests[0] else f"in {next(iter(judged_metrics(tests[0])))} "
            names = "" if tests == own else f" ({', '.join(each['test'] for each in tests)})"
            yield metric + WHERE[kind] + names
    if found := grouped((row for row in checks if row["outcome"] == wanted), "name"):
        names = f": {', '.join(found)}" if len(found) <= CHECKS_NAMED else ""
        yield f"in {len(found)} check{'s' * (len(found) > 1)}{names}"


def decide(data: Entry, model: str) -> tuple[str, str]:
    """A key of `ADVICE`, and the headline. One significant loss outweighs every gain."""
    if (data["training"] or {}).get("delivered") == "original":
        return "keep", UNCHANGED
    first = data["models"][0]
    own, checks = ([row for row in data[key] if row["model"] == model] for key in ("comparisons", "checks"))
    if worse := list(places(own, checks, "worse")):
        decision, reason = "reject", f"it is significantly worse than {first} {listed(worse)}."
    elif better := list(places(own, checks, "better")):
        decision = "ship" if any(test["references"] for test in data["tests"]) else "review"
        reason = f"it is significantly better than {first} {listed(better)}. Nothing got significantly worse."
    elif own and all(each["identical"] for each in own):
        decision, reason = "keep", f"it gives the same translations as {first} wherever they were scored."
    else:
        decision, reason = "keep", f"it is neither shown to be better than {first}, nor worse."
    return decision, f"{ADVICE[decision]} {model}: {reason}"


def harm(entries: list[Entry], kind: str) -> str:
    """What the most harmful noise of one kind costs."""
    harms = [entry for entry in entries if entry["bleu"]["outcome"] == "worse"]
    if not harms:
        return f"shows no significant loss of BLEU {WHERE[kind]}"
    worst = min(harms, key=lambda entry: entry["bleu"]["after"] / entry["bleu"]["before"])
    name = worst["test"] if kind == "real" else f"{worst['noise']} on {worst['test']}"
    most = ", the most harmful tried" * (len(entries) > 1)
    lost = -worst["bleu"]["change"] / worst["bleu"]["before"]
    return f"loses {lost:.0%} of its BLEU {WHERE[kind]} ({name}{most})"


def fragility_verdict(data: Entry) -> tuple[str, list[str]]:
    model, entries = data["models"][0], sorted(data["fragility"], key=lambda entry: entry["kind"])
    given = [row for row in data["scores"] if not row["ratio"] and row["bleu"] is not None]
    details = [f"As given ({row['test']}): BLEU {row['bleu']:.1f}; chrF {row['chrf']:.1f}." for row in given]
    for entry in entries:
        ratios = listed([f"{ratio:g}" for ratio in entry["ratios"]])
        where = "Real noise" if entry["kind"] == "real" else f"Noise {entry['noise']} at {ratios}"
        changes = f"{changes_text(entry)}; " * ("bleu" in entry)
        details.append(f"{where} ({entry['test']}): {changes}consistency {entry['consistency']:.1f}.")
    if scored := grouped((entry for entry in entries if "bleu" in entry), "kind"):
        claim = listed([harm(own, kind) for kind, own in scored.items()], ", and ")
    elif entries:
        worst = min(entries, key=lambda entry: (entry["kind"], entry["consistency"]))
        noise = "real noise" if worst["kind"] == "real" else f"noise of kind {worst['noise']}"
        claim = f"has a consistency of {worst['consistency']:.1f} out of 100 under {noise}"
    else:
        claim = "was compared with no other system, and not on noisy against clean text"
    failed = [row for row in data["checks"] if row["failed"]]
    return f"{model} {claim}.", details + (list(checks_text(failed)) or ["No line failed a check."])


def judge(data: Entry) -> Entry:
    """For each later model a decision and its headline, and then the findings behind them."""
    decided = {model: decide(data, model) for model in data["models"][1:]}
    headlines, found = [headline for _, headline in decided.values()], {}
    for wanted in ("worse", "better", "same"):
        comparisons = [each for each in data["comparisons"] if outcome(each) == wanted]
        checks = [row for row in data["checks"] if row["outcome"] == wanted != "same"]
        found[wanted] = [comparison_text(each, data["gaps"]) for each in comparisons]
        found[wanted] += checks_text(checks)
    if not decided:
        headline, found["same"] = fragility_verdict(data)
        headlines = [headline]
    return {
        "verdict": " ".join(headlines),
        "decisions": {model: decision for model, (decision, _) in decided.items()},
        "headlines": headlines,
        "worse": found["worse"],
        "better": found["better"],
        "findings": found["same"],
    }
