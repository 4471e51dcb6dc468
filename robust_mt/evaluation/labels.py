"""How scores and conditions are named and written, wherever they are shown. Imports no library."""

METRICS = {"bleu": "BLEU", "chrf": "chrF"}
TITLES = {**METRICS, "consistency": "consistency"}


def signed(change: float) -> str:
    """A change that rounds to nothing has no sign."""
    return f"{change:+.1f}" if round(change, 1) else "0.0"


def condition_label(noise: str, ratio: float) -> str:
    return f"{noise} {ratio:g}" if ratio else "as given"
