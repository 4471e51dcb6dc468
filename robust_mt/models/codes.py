"""Matching the language that a user names to the code that a model knows."""

from collections.abc import Collection
from contextlib import suppress

import langcodes

from robust_mt.errors import RobustMTError, unknown
from robust_mt.text.languages import base_language, language_name


def is_one_language(code: str) -> bool:
    """False for nonsense, and for the groups of multilingual Marian models (`mul`, `gmw`, `ROMANCE`)."""
    base = base_language(code)
    return langcodes.tag_is_valid(base) and "language" not in language_name(base).lower().replace(
        "sign lang", ""
    )


def same_language(first: str, second: str) -> bool:
    codes = {base_language(first), base_language(second)}
    # Models disagree on whether written Norwegian is `no` or `nb`.
    return len(codes) == 1 or codes == {"no", "nb"}


def check_code(code: str) -> str:
    """Refuse a code that names no language. This is all that can be checked for a model without tags."""
    if not is_one_language(code):
        raise _unknown_code(code, ())
    return code


def match_code(code: str, known: Collection[str]) -> str:
    """The one of a model's `known` codes that means `code`: `deu_Latn` for `de`, `zho_Hant` for `zh-TW`."""
    if code in known:
        return code
    candidates = sorted(native for native in known if same_language(code, native))
    if not candidates or not langcodes.tag_is_valid(code):
        raise _unknown_code(code, known)
    wanted = langcodes.Language.get(code)
    script = wanted.maximize().script

    def fit(native: str) -> tuple[bool, ...]:
        if not langcodes.tag_is_valid(native):
            return (False,)
        offered = langcodes.Language.get(native)
        return (
            offered.maximize().script == script,
            offered.territory == wanted.territory,
            not offered.territory,
            bool(offered.script),
        )

    best = max(map(fit, candidates))
    winners = [native for native in candidates if fit(native) == best]
    if len(winners) > 1 or (wanted.script and not best[0]):
        raise RobustMTError(
            f"For {code!r} this model has {', '.join(candidates)}. Give the one that you mean."
        )
    return winners[0]


def _unknown_code(code: str, known: Collection[str]) -> RobustMTError:
    if is_one_language(code) and not any(same_language(code, native) for native in known):
        return unknown(f"language for this model ({language_name(code)}):", code, known)
    with suppress(LookupError):
        meant = langcodes.find(code, "en").language
        return RobustMTError(f"Unknown language code {code!r}. Did you mean {meant!r}?")
    return unknown("language code", code, known or langcodes.data_dicts.LANGUAGE_ALPHA3)
