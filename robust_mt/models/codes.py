"""Matching the language that a user names to the code that a model knows."""

import re
from collections.abc import Collection
from contextlib import suppress

import langcodes
from langcodes.data_dicts import LANGUAGE_ALPHA3, MACROLANGUAGES

from robust_mt.errors import RobustMTError, unknown
from robust_mt.text.languages import base_language, language_name, standard_tag


def is_one_language(code: str) -> bool:
    """False for nonsense, and for the groups of multilingual Marian models (`mul`, `gmw`, `ROMANCE`)."""
    base = base_language(code)
    return langcodes.tag_is_valid(base) and not re.search("(?i)(?<!sign )language", language_name(base))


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
    if not candidates:
        # A model with Indonesian alone has a member of Malay, and is still not a Malay model.
        members = sorted(n for n in known if MACROLANGUAGES.get(base_language(n)) == base_language(code))
        raise _ambiguous(code, members) if members else _unknown_code(code, known)
    if (wanted := _parsed(code)) is None:
        raise _unknown_code(code, known)
    script = wanted.maximize().script

    def fit(native: str) -> tuple[bool, ...]:
        if (offered := _parsed(native)) is None:
            return (False,)
        return (
            offered.maximize().script == script,
            offered.territory == wanted.territory,
            not offered.territory,
            bool(offered.script),
            _alpha3(native) == _alpha3(code),
        )

    best = max(map(fit, candidates))
    winners = [native for native in candidates if fit(native) == best]
    # A region implies a script: Punjabi is not written in Gurmukhi in Pakistan.
    script_matters = wanted.script or (wanted.territory and getattr(_parsed(winners[0]), "script", None))
    if len(winners) > 1 or (script_matters and not best[0]):
        raise _ambiguous(code, candidates)
    return winners[0]


def _parsed(code: str) -> langcodes.Language | None:
    tag = standard_tag(code)
    return langcodes.Language.get(tag) if langcodes.tag_is_valid(tag) else None


def _alpha3(code: str) -> str:
    """The language as it is spelled, which tells Akan (`ak`, `aka`) from Twi (`tw`, `twi`)."""
    language = re.split("[-_]", code.lower())[0]
    return LANGUAGE_ALPHA3.get(language, language)


def _ambiguous(code: str, candidates: list[str]) -> RobustMTError:
    return RobustMTError(f"For {code!r} this model has {', '.join(candidates)}. Give the one that you mean.")


def _unknown_code(code: str, known: Collection[str]) -> RobustMTError:
    if is_one_language(code) and not any(same_language(code, native) for native in known):
        return unknown(f"language for this model ({language_name(code)}):", code, known)
    with suppress(LookupError):
        meant = langcodes.find(code, "en").language
        return RobustMTError(f"Unknown language code {code!r}. Did you mean {meant!r}?")
    return unknown("language code", code, known or LANGUAGE_ALPHA3)
