"""Protected spans: the parts of a text that noise must not touch and a translation must keep as they are."""

import re
from typing import NamedTuple

import regex

KINDS = ("link", "email", "identifier", "placeholder", "tag", "mention", "hashtag", "emoji", "code")
# Noise leaves a number alone too, but a translation may write it another way: 1,000.5 is 1.000,5 in German.
NUMBER = "number"

EMOJI = (
    r"(?: (?![©®™](?!\ufe0f)) [\p{Extended_Pictographic}\p{Regional_Indicator}] | [\d\#*](?=\ufe0f?\u20e3) )"
    r"[\ufe0e\ufe0f\u20e3\p{Emoji_Modifier}\U000e0020-\U000e007f]*+"
    r"(?: \u200d(?=\p{Extended_Pictographic}) )?"
)
_HOST_ENDINGS = "com|org|net|edu|gov|io|co|de|fr|uk|eu|ru|nl|ch|ca|au|jp|cn|br|pl|tv|ai|info|biz|dev|app|xyz"
_FILE_ENDINGS = "txt|pdf|docx?|xlsx?|pptx?|csv|jpe?g|png|gif|html?|json|xml|ya?ml|py|js|exe|zip|log|mp[34]"
_LATIN = "[a-zß-öø-ÿ]"
# Scripts without spaces may follow a link or a name directly, so these stop at them.
_WORD = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
_PATH = r"""(?: [^\s<>"“”«»()\[\]。，！？、\p{Extended_Pictographic}] | \([^\s()]{0,99}\) ){1,2000}
            (?<![.,;:!?'’*…])"""

# Each repeat is bounded or starts at the edge of a token, so that matching takes linear time.
_PATTERNS = {
    "code": r"""
        ```[^`]{1,2000}``` | (?<!\w) `[^`]{1,500}` (?!\w)
      | (?<!\w) [a-z]:\\ (?: [\w.$~-]++ (?: \ [\w.()-]++ ){0,2} \\ ){0,30}+ (?: [\w\\.$~-]{0,500} [\w\\] )?
      | (?<!\S) [~.]{0,2} / (?![ru]/) [\w.-]++ / [\w./-]{0,500} [\w/]
      | (?<!\S) --[a-z][\w-]*+ (?: =\w+ )? (?<!--) | \x00
    """,
    "tag": r"""
        </?(?: [a-z][\w:.-]*+ (?: \s[^<>=]{0,99}=[^<>]{0,2000} | \s?/ )? | \d{1,2}/? )> | <![^<>]{1,2000}>
      | <(?: button | input | select | option | textarea | form | video | audio | details | dialog | script
           | div | span | iframe ) \s [a-z\s-]{1,99}+ /?>
      | &(?: [a-z]{2,8} | \#x?[\da-f]{1,6} );
      | \[/?(?: [bius] | url | img | code | quote | color | size | spoiler | link ) (?: =[^\[\]]{1,500} )? \]
      | !?\[ (?=[^\[\]]{1,200}\]\([^\s()]{1,2000}\)) | \]\([^\s()]{1,2000}\)
    """,
    "placeholder": r"""
        <%[^<>]{1,200}%> | \[\[[\w\ .-]{1,60}+\]\]
      | (?! \{ (?: [a-z']++ ,?\ ){4} [a-z'\ ,.!?]{0,500}+ \} )                              # prose in braces
        [$%\#]? \{ (?: [^{}] | \{ (?: [^{}] | \{ (?: [^{}] | \{[^{}]{0,200}+\} ){0,200}+ \} ){0,200}+ \}
        ){0,200}+ \}                                                                        # ICU nests them
      | (?-i: %[A-Z_]{2,}% | \[[A-Z][A-Z_0-9]+\] | (?<!\w)__\w+__ )
      | (?<!\d) % (?: \d+\$ | \(\w+\) )? [-+\#]? [\d.]{0,6} (?-i: l{0,2}[sdifuxXgc] (?![a-z]) | @ )
      | (?<!\w) (?: %\d(?![\d.,]\d|\w) | \$[a-z_]\w* ) | (?-i: \\[nrt] )
    """,
    "email": rf"""
        (?<![{_WORD}.+-]) (?:mailto:)? {_WORD}[{_WORD}.+'-]{{0,63}}+
        @ {_WORD}[{_WORD}.-]{{0,250}} \.[a-z]{{2,24}}+
    """,
    "link": rf"""
        (?<![a-z0-9]) (?: [a-z]{{2,8}}:// | www\. ) {_PATH}
      | (?<![{_WORD}.-]) {_WORD}[{_WORD}.-]{{0,250}} (?<!\.) \.
        (?: (?:{_HOST_ENDINGS}|{_FILE_ENDINGS}) (?!{_WORD}) (?: :\d+ )? (?: /(?:{_PATH})? )?
          | [a-z]{{2,6}} /{_PATH} )
    """,
    "mention": rf"""
        (?<!{_WORD}) (?: @ | (?<!/)/?[ru]/ ) {_WORD}++ (?: [.@-]{_WORD}++ ){{0,8}}
    """,
    "identifier": r"""
        (?<![\w+]) \+\d{1,3} (?: [ .-]?\(?\d{1,5}\)? ){2,6} (?<=\d) (?<=[\d ().-]{8})       # telephone
      | (?<![\w.,]) (?: \(\d{2,5}\)\ ?\d{3,4} | 0\d{2,4}\ \d{3,4} | \d{3,4}\ \d{4} )
        (?: [ -]\d{3,4} ){1,3} (?!\w)
      | (?<!\w) (?-i: [A-Z]{2}\d\d (?: \ [A-Z\d]{4} ){3,7} (?: \ \d{1,3} )? ) (?!\w)  # IBAN
      | (?<![\w.]) (?: v\d+ (?:\.\d+){1,5} | (?!\d{1,3}(?:\.\d{3})++(?!\.?\d)) \d+ (?:\.\d+){2,5} )
        (?: -[a-z]+\.?\d* )? (?!\.?\w)  # version, IP address
      | (?<![a-z0-9_\#]) (?<!\d[.,]) (?=[\#a-z0-9_/-]{0,64}[\d_]) (?:
            \# (?=[a-z-]{0,8}\d[a-z\d-]*\d)                                                  # #4471
          | (?=[a-z0-9]++_++[a-z0-9])                                                       # snake_case
          | (?! \d{1,4} (?: [a-z]++ | (?:-\d{1,4})? (?:-[a-z]{3,}+)++ ) (?!-?\d)  # 500GB, 9-year-old
              | (?:mid|pre|post|early|late)-\d | (?:1[89]|20)\d\d[-/](?:(?:19|20)\d\d|\d\d)(?![-/\d])
              | \d\d?/\d\d?/\d{2,4}\b | \d{1,3}0{1,3}-\d{1,3}0{1,3}(?![-\d]) | \d{5,}[.,]\d )
            (?= \d{5} | (?: \d[-/]? ){7} | (?=[\d/-]{0,32}[a-z]) (?: [a-z/-]{0,16}+\d ){3}
              | (?-i: (?=[\d-]{0,8}[A-Z]) (?=[A-Z-]{0,12}\d)
                  [A-Z\d-]{5,64}+ (?<!-) (?![a-z]) ) )
        ) [a-z0-9_]++ (?: [-/] (?! (?-i:[a-z]{3,}\b) ) [a-z0-9_]++ ){0,12}
    """,
    "hashtag": r"(?<![\w&]) \# (?=\d*[^\W\d]) \w++",
    "emoji": rf"""
        (?:{EMOJI}){{1,200}} | (?<![\w:]) :[a-z_]{{2,40}}: (?!\w) | ¯\\_\(ツ\)_/¯
      | (?<!\S) (?: [:;=]['-]?(?: [()]++ | [dpo/|*] ) | </?3 | (?-i:[xX]D+) | \^_?\^ | -_- ) (?![\w/])
      | (?<=\p{{L}}) [:;]-?\)++ (?=\s|$)
    """,
    NUMBER: r"(?: (?<!\w)[-+−.] | (?<![a-z])[a-z]++-? )? \d (?: [a-z\d] | [-.,:/'’](?=\d) ){0,200}+",
}
_SPAN = regex.compile(
    # Full case folding would take six times as long. No span starts at a plain word, at a space or inside a
    # word, and most places are ruled out by that alone.
    rf"(?-f) (?<!{_LATIN}) (?: (?!xd){_LATIN}++ ,?[ ] )++ (*SKIP)(*FAIL) | (?! \s | [a-z](?<=[a-z].) ) (?:"
    + "|".join(f"(?P<{kind}>{pattern}\n)" for kind, pattern in _PATTERNS.items())
    + ")",
    regex.VERBOSE | regex.IGNORECASE | regex.V1,
)
# Most words hold nothing of the kind, and this test costs a small part of the full search.
_SUSPECT = re.compile(r"[\0\d@#$%&<{\[`\\/_=^‼-㊙\ufe0f\U0001f000-\U0001ffff]|[.:;]\S|[xX]D|--").search


class Span(NamedTuple):
    kind: str
    start: int
    end: int
    text: str


def find_spans(text: str) -> list[Span]:
    """The protected spans and the numbers of a text, in order. None overlaps another."""
    if not _SUSPECT(text):
        return []
    return [Span(str(found.lastgroup), *found.span(), found[0]) for found in _SPAN.finditer(text)]


def protected_spans(text: str) -> list[Span]:
    """The spans that a translation must keep letter for letter."""
    return [span for span in find_spans(text) if span.kind != NUMBER]


def between(text: str, spans: list[Span]) -> list[str]:
    """The text before, between and after `spans`: one piece more than there are spans."""
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def prose(text: str) -> str:
    """What there is to translate: the text with a space for each protected span."""
    return " ".join(between(text, protected_spans(text)))
