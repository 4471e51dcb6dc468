"""Language codes, in the spellings that users and model families give them."""

import re
from functools import lru_cache

import langcodes

# Codes that are a model's own (OPUS-MT's, M2M100's), or the member that it has for a whole macrolanguage
# where Unicode's data names another one.
ALIASES = {
    **{"pob": "pt-BR", "zhs": "zh-Hans", "zht": "zh-Hant", "jap": "ja", "ns": "nso"},
    **{"pbt": "ps", "quy": "qu", "fuv": "ff", "taq": "tmh", "zlm": "ms"},
}


def standard_tag(code: str) -> str:
    """`pt-BR` for `pob`, and `ps_Arab` for `pbt_Arab`."""
    return re.sub(r"^[A-Za-z]+", lambda language: ALIASES.get(language[0].lower(), language[0]), code)


@lru_cache(maxsize=4096)
def base_language(code: str) -> str:
    """Reduce `de`, `DE`, `de_DE`, `deu` or `deu_Latn` to `de`. Anything else comes back in lower case."""
    try:
        return langcodes.Language.get(standard_tag(code)).prefer_macrolanguage().language or code.lower()
    except langcodes.LanguageTagError:
        return code.lower()


def language_name(code: str, within: str = "en") -> str:
    """The name of a language, by default in English: `German` for `de`."""
    return langcodes.Language.make(language=base_language(code)).display_name(base_language(within))


def is_unspaced_language(code: str) -> bool:
    """Whether the language is written without spaces between its words and sentences."""
    return base_language(code) in {"zh", "yue", "ja", "th", "lo", "km", "my", "bo"}
