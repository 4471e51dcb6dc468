"""Made-up names, links, addresses, codes and placeholders, in many shapes."""

import string
from collections.abc import Callable, Sequence
from random import Random

_ONSETS = ["b", "br", *"cdfg", "gr", *"hjklmnprs", "sh", "st", *"tvwz"]
_ENDINGS = ["com", "com", "org", "net", "de", "io", "co.uk", "fr", "eu", "info", "app"]
_FIELDS = [
    "name",
    "user",
    "count",
    "date",
    "value",
    "total",
    "id",
    "n",
    "city",
    "item",
    "amount",
    "url",
    "time",
]
_TAGS = ["b", "i", "u", "em", "strong", "span", "code", "a", "small", "mark", "g", "1"]
_FACES = [":)", ":-)", ":(", ":D", ";)", ";-)", ":P", ":/", "xD", "XD", "=)", "<3", ":o", ":))", "🙂", "👍"]


def made_up_name(rng: Random) -> str:
    if rng.random() < 0.35:
        return "".join(rng.choices(string.ascii_uppercase, k=rng.randint(2, 4))) + rng.choice(
            ["", "", "", "2"]
        )
    syllables = [
        rng.choice(_ONSETS) + rng.choice("aeiouy") + rng.choice(["", "", "", *"klmnrstx"])
        for _ in range(rng.randint(2, 3))
    ]
    name = "".join(syllables)
    return rng.choice([name, name.title(), name.title(), "".join(map(str.title, syllables))])


class SpanMaker:
    """Spans hold ordinary `words` too, which a model is tempted to translate or to correct."""

    def __init__(self, words: Sequence[str], rng: Random) -> None:
        self.words, self.rng = words, rng
        self.makers: dict[Callable[[], str], float] = {
            **{self.link: 4.5, self.email: 3, self.identifier: 4, self.placeholder: 4, self.mention: 2.5},
            **{self.hashtag: 2.5, self.code: 2, self.number: 1, self.name: 1, self.stand_in: 1},
        }

    def __call__(self) -> str:
        return self.rng.choices(list(self.makers), list(self.makers.values()))[0]()

    def _spelled(self, shapes: str) -> str:
        """One of the shapes, filled in: 9 is a digit, A and a are letters, and W and w are words."""
        rng = self.rng
        draw: dict[str, Callable[[], str]] = {
            "9": lambda: rng.choice(string.digits),
            "8": lambda: rng.choice("123456789"),
            "A": lambda: rng.choice(string.ascii_uppercase),
            "a": lambda: rng.choice(string.ascii_lowercase),
            "w": self._word,
            "W": lambda: self._word().title(),
            "F": lambda: rng.choice(_FIELDS),
            "E": lambda: rng.choice(_ENDINGS),
        }
        return "".join(draw[mark]() if mark in draw else mark for mark in rng.choice(shapes.split("|")))

    def _word(self) -> str:
        return self.rng.choice(self.words) if self.words and self.rng.random() < 0.75 else self.name().lower()

    def name(self) -> str:
        return made_up_name(self.rng)

    def link(self) -> str:
        start = self.rng.choice(["https://", "https://", "https://www.", "http://", "www.", "", "", "", ""])
        path = self._spelled("||/w|/w|/w/w|/w-w|/w/8999|/w?F=899|/a/aA9aA|/w#w|/w_w|/w/w.html|/w.pdf")
        return start + self._spelled("w.E|w.E|ww.E|w-w.E|w.w.E") + path

    def email(self) -> str:
        return self._spelled("w|w.w|a.w|w99|w_w|aw9|w+w|w-w|w.w89") + self._spelled(
            "@w.E|@w.E|@ww.E|@w.w.E|@w-w.E"
        )

    def identifier(self) -> str:
        return self._spelled(
            "#89999|#A9999|#AA-99999|899999|89999999|AA-8999|AAA-899|AA999999|A-9999-AA|8A99AA99999999|AAA9999999|"
            "899-9999999-9999|A9A9AA|AA99-A999|9999-AA-99|AA999999999AA|a9a99a9|AA/8999/99|v8.9.9|8.99.9|"
            "+89 899 999999|(899) 999-9999"
        )

    def placeholder(self) -> str:
        if self.rng.random() < 0.15:
            return self._spelled("$F|%F%|[F]|__F__").upper()
        return self._spelled("%s|%s|%s|%d|%d|%8$s|%8$d|%(F)s|%(F)d|%.8f|%@|%i|%8|{F}|{9}|{{F}}|${F}|%{F}")

    def mention(self) -> str:
        return self._spelled("@w|@ww|@WW|@w_w|@w99|@ww9|@WWW|@aw|@a9w|@w.w|@aAwAa|@W_W89|u/ww|r/w")

    def hashtag(self) -> str:
        return self._spelled("#w|#w|#w|#ww|#WW|#WW|#WWW|#W8999|#aaa|#AAA|#WW99")

    def code(self) -> str:
        return self._spelled("`w`|`w w`|`w_w`|`aaa`|`w()`|`w.w`|`w -a`|--w|--w-w|/w/w|/aaa/w|w_w|w_w_w")

    def number(self) -> str:
        return self._spelled("89|899|8999|89999")

    def stand_in(self) -> str:
        """What the safe decoder sends for a span."""
        return f"X{self.rng.choice('11123')}"

    def face(self) -> str:
        return self.rng.choice(_FACES)

    def tags(self) -> tuple[str, str]:
        name, code = self.rng.choice(_TAGS), self.rng.choice(["b", "i", "u", "s", "code"])
        mark = self.rng.choice(["&quot;", "&#39;", "**", "*"])
        return self.rng.choice([(f"<{name}>", f"</{name}>"), (f"[{code}]", f"[/{code}]"), (mark, mark)])
