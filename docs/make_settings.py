"""Write settings.md from the keys' declarations."""

from pathlib import Path

from robust_mt.config.fields import FREE, REFUSED, WHOLE_RUN
from robust_mt.config.keys import DECLARED, Key
from robust_mt.config.settings import KindSettings, RunSettings, StageSettings
from robust_mt.config.stock import FREE_FAMILIES, STOCK, StockSettings

PAGE = Path(__file__).with_name("settings.md")
SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
INTRODUCTION = """# Settings

Each is a key of a [recipe](recipes.md), a flag of `robust-mt train` and a keyword of `robustify`. The
defaults below hold where the recipe sets nothing. A setting whose scope is `stage` may differ between stages.
One that is `free` may change when a run [resumes](runs.md#resuming).
`python docs/make_settings.py` writes this page."""
SECTIONS = {
    RunSettings: "## The run",
    StageSettings: "## Training\n\nThese are also the fields that `RobustTrainingArguments` adds.",
    KindSettings: "## An entry of `stages`",
    StockSettings: "## From Transformers\n\nEvery field of `Seq2SeqTrainingArguments` is a setting. "
    "Those not listed mean what they do there.\nThey are free if they begin with "
    f"{', '.join(f'`{name}`' for name in FREE_FAMILIES)}.",
}


def row(key: Key) -> str:
    bounds = [bound for part in key.parts for bound in getattr(part, "metadata", ())]
    limits = [
        f"{sign} {getattr(b, name):,}" for b in bounds for name, sign in SIGNS.items() if hasattr(b, name)
    ]
    values = ", ".join(dict.fromkeys([*(f"`{choice}`" for choice in key.choices), *limits]))
    default = "" if key.default in (STOCK, None) else f"`{str(key.default).lower()}`"
    scope = (
        "refused"
        if key.has(REFUSED)
        else ("run" if key.has(WHOLE_RUN) else "stage") + ", free" * key.has(FREE)
    )
    return f"| `{key.name}` | {default} | {values} | {scope} | {key.help} |"


def page() -> str:
    parts = [INTRODUCTION]
    for home, heading in SECTIONS.items():
        rows = [row(key) for key in DECLARED.values() if key.home is home]
        parts += [
            heading,
            "\n".join(["| Key | Default | Values | Scope | Meaning |", "| --- " * 5 + "|", *rows]),
        ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
