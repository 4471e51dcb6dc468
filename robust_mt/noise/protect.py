"""Spans that noise must leave alone, or a model would learn to invent numbers and links."""

import re

import regex

MASK = "\0"

# Each repeat starts at the edge of a token or stops at its own opening mark, so that matching is linear.
_PROTECTED = regex.compile(
    r"""(
      (?<![a-z0-9]) (?: [a-z]{2,8}:// | www\. ) [^\s<>"。，！？]* [^\s<>"'.,;:!?)\]。，！？]     # URL
    | (?<![\w.+-]) [\w.+-]++ @ [\w-]+ (?: \.[\w-]+ )+                                  # e-mail address
    | (?<![\w.-]) (?: [\w-]++\. )+ (?: com|org|net|edu|gov|io|co|de|fr|uk|eu|ru|info|ai
        |txt|pdf|docx?|xlsx?|csv|jpe?g|png|html?|json|py|js|exe|zip ) \b (?: /[^\s<>"]*[\w/] )?  # host, file
    | </?[a-z!][^<>]*> | &\#?\w+; | `[^`]+` | \[/?[a-z]+\] | (?-i: \[[A-Z_0-9]+\] )    # markup
    | \$?(?<!\{)\{++[^{}]*\}+     | %(?:\d+\$|\(\w+\))?[-\d.]{0,6}[sdif@]\b | \\[a-z]  # placeholder
    | (?<!\w) (?: [@\#$] | /?[ru]/ ) (?!\d)\w+                                         # handle, tag, variable
    | (?<!\S) (?: [:;=]['-]?[()dpo/|] | <3 | (?-i: [xX]D ) ) (?!\w) | :[a-z_]+:        # emoticon
    | (?<![a-z0-9_]) [a-z0-9]*+ _ [a-z0-9_]*                                           # identifier
    | (?: (?<!\w)[-+.] | (?<![a-z])[a-z]++-? )? \d (?: [a-z\d] | [-.,:/'’](?=\d) )*    # number, code
    | [ℹⓂ] | [!?]\ufe0f | \x00
    )""",
    regex.VERBOSE | regex.IGNORECASE,
)
# Most sentences hold nothing of the kind, and this test costs a small part of the full search.
_SUSPECT = re.compile(r"[\d@#$%&<{\[`\\/_=ℹⓂ\ufe0f\x00]|[.:;]\S|[xX]D").search


def mask(text: str) -> tuple[str, list[str]]:
    """Put `MASK` in the place of each protected span. No operation adds, moves or removes a mask."""
    if not _SUSPECT(text):
        return text, []
    pieces = _PROTECTED.split(text)
    return MASK.join(pieces[::2]), pieces[1::2]


def unmask(text: str, spans: list[str]) -> str:
    if not spans:
        return text
    return "".join(piece + span for piece, span in zip(text.split(MASK), [*spans, ""], strict=True))
