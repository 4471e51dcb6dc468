"""Made-up spans and numbers for probes.

Training rehearses spans too. These are written apart from those on purpose, so that a model cannot pass by
having learnt one generator's habits.
"""

import string
from collections.abc import Callable
from random import Random

import regex

from robust_mt.text.spans import NUMBER

# In a shape, ¤ is a word, ₩ the same with a capital, ₳ a capital letter, ① a digit from 1 and ⓪ any digit.
# A shape with … has two parts, which go around some words.
SHAPES = {
    "link": (
        *("https://¤.com/¤", "www.¤.org", "http://¤.net/¤/①⓪⓪", "¤.io/¤", "https://¤.de/?id=①⓪"),
        *("www.¤-¤.co.uk", "¤.pdf", "https://¤.¤.com"),
    ),
    "email": ("¤@¤.com", "¤.¤@¤.org", "¤①⓪@¤.net", "¤_¤@¤.de", "¤@¤-¤.eu", "₩.₩@¤.com"),
    "identifier": (
        *("#①⓪⓪⓪⓪", "₳₳-①⓪⓪⓪⓪", "₳①⓪⓪⓪₳⓪⓪", "①⓪⓪-①⓪⓪⓪⓪⓪", "₳₳₳①⓪⓪⓪⓪⓪", "v①.⓪.①⓪"),
        *("+①⓪ ①⓪⓪ ①⓪⓪⓪⓪", "₳₳₳-①⓪⓪⓪-₳①"),
    ),
    "placeholder": (
        *("%s", "%d", "%①$s", "%(¤)s", "%s", "%.①f", "$¤", "%①$d", "{¤}", "{{¤}}", "{⓪}", "${¤}"),
    ),
    "tag": (
        *("<b>…</b>", "<em>…</em>", '<a href="/¤">…</a>', "<br/>", "<0>…</0>", "[b]…[/b]", "[i]…[/i]"),
        *("&amp;", "[quote]…[/quote]", "&nbsp;"),
    ),
    "mention": ("@¤", "@¤_¤", "@₩₩", "@¤①⓪", "u/¤", "@₩"),
    "hashtag": ("#¤", "#₩₩", "#¤¤", "#¤①", "#₩"),
    "emoji": ("🙂", "😭😭", "👍🏽", "❤️", "🎉", "🇧🇷", ":)", ":-(", ";)", ":D", ":¤:", ";-)"),
    "code": ("`¤`", "`¤ -¤`", "`¤()`", "`¤.¤`", "/¤/¤/¤", "--¤", "--¤-¤", "./¤/¤"),
    NUMBER: ("①⓪⓪", "①⓪⓪⓪", "①⓪.⓪①", "①,⓪⓪⓪", "-①⓪", "①⓪⓪%", "$①⓪⓪", "①⓪⓪ kg", "①⓪⓪,⓪⓪⓪", "€①⓪⓪.⓪①"),
}
WORDS = (
    *("amber", "birch", "cargo", "delta", "ember", "fjord", "garden", "harbor", "index", "jonas", "kiosk"),
    *("lumen", "maple", "nadia", "orbit", "pixel", "quota", "river", "status", "tickets", "update", "vera"),
    *("window", "yusuf", "zebra", "account", "billing", "count", "name", "total", "user"),
)
_FILLERS: dict[str, Callable[[Random], str]] = {
    "¤": lambda rng: rng.choice(WORDS),
    "₩": lambda rng: rng.choice(WORDS).capitalize(),
    "₳": lambda rng: rng.choice(string.ascii_uppercase),
    "①": lambda rng: rng.choice(string.digits[1:]),
    "⓪": lambda rng: rng.choice(string.digits),
}
_SLOT = regex.compile(f"[{''.join(_FILLERS)}]")


def make_span(kind: str, number: int, rng: Random) -> list[str]:
    """A span's one or two parts. Its `number` picks the shape, so that every shape takes its turn."""
    shape = SHAPES[kind][number % len(SHAPES[kind])]
    return _SLOT.sub(lambda slot: _FILLERS[slot[0]](rng), shape).split("…")
