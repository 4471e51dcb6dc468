"""Every operation by name, in the order in which a writer's are applied."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from robust_mt.noise import spelling, surface
from robust_mt.noise.spelling import EachWord
from robust_mt.noise.wordlists import built_in

# (text, chance at each place where it applies, generator) -> text
Change = Callable[[str, float, Random], str]


@dataclass(frozen=True)
class Operation:
    summary: str
    change: Change | None = None  # None: it comes from the language's list of the same name.


# Lists come first, while their phrases are still spelt as listed. Case comes last, since the rules for
# punctuation tell sentences by their capitals.
OPERATIONS = {
    "lexicon": Operation("the variants of your own lexicon file"),
    "contraction": Operation("do not → don't"),
    "acronym": Operation("to be honest → tbh"),
    "expansion": Operation("don't → do not"),
    "reduction": Operation("going to → gonna"),
    "dropped-subject": Operation("I hope so → Hope so"),
    "dropped-word": Operation("articles and other small words are left out"),
    "abbreviation": Operation("people → ppl, with → w/"),
    "clipping": Operation("probably → prob"),
    "compound": Operation("a lot → alot, everyone → every one"),
    "texting": Operation("you → u, are → r"),
    "respelling": Operation("what → wat, though → tho"),
    "digits": Operation("before → b4"),
    "misspelling": Operation("definitely → definately"),
    "grammar": Operation("should have → should of, doesn't → don't"),
    "homophone": Operation("their → there"),
    "interjection": Operation("so → sooo, yes → yesss"),
    "ending": Operation("going → goin"),
    "phonetic": Operation("spelling by ear: phone → fone"),
    "filler": Operation("um and uh, as in speech"),
    "repeat": Operation("the → the the", EachWord(spelling.repeat)),
    "truncation": Operation("restaurant → restaur", EachWord(spelling.truncation)),
    "dropped-vowels": Operation("friend → frnd", EachWord(spelling.dropped_vowels)),
    "elongation": Operation("long → looong", EachWord(spelling.elongation)),
    "keyboard": Operation("a neighbouring key, on the language's layout"),
    "transposition": Operation("from → form", EachWord(spelling.transposition)),
    "dropped-letter": Operation("which → whch", EachWord(spelling.dropped_letter)),
    "doubled-letter": Operation("which → whiich", EachWord(spelling.doubled_letter)),
    "character": Operation("slips in Chinese, Japanese and Thai", spelling.characters),
    "accents": Operation("déjà → deja", surface.accents),
    "shapes": Operation("as a scanner errs: modern → rnodern"),
    "look-alike": Operation("Latin a → Cyrillic а"),
    "dots": Operation("U.S. → US, Mr. → Mr", surface.dots),
    "run-on": Operation("Go. Run. → Go run.", surface.run_on),
    "all-punctuation": Operation("no punctuation, as in a transcript", surface.all_punctuation),
    "final-stop": Operation("the last full stop is left out", surface.final_stop),
    "commas": Operation("commas are left out", surface.commas),
    "question-marks": Operation("question marks are left out", surface.question_marks),
    "apostrophes": Operation("don't → dont", surface.apostrophes),
    "quotes": Operation("quotation marks are left out", surface.quotes),
    "hyphens": Operation("well-known → well known", surface.hyphens),
    "wrong-marks": Operation("one punctuation mark for another", surface.wrong_marks),
    "repeated-marks": Operation("? → ???", surface.repeated_marks),
    "ellipses": Operation(". → ...", surface.ellipses),
    "quote-style": Operation("straight quotes for curly ones, and the reverse", surface.quote_style),
    "narrow-punctuation": Operation("full-width marks become ASCII", surface.narrow_punctuation),
    "lowercase-start": Operation("a sentence starts in lower case", surface.lowercase_start),
    "lowercase-names": Operation("in Paris → in paris", surface.lowercase_names),
    "lowercase-i": Operation("I → i", surface.lowercase_i),
    "lowercase": Operation("no capitals", surface.lowercase),
    "capitals": Operation("a stray capital: my Car", surface.capitals),
    "title-case": Operation("Every Word Has A Capital", surface.capitals),
    "shout-word": Operation("one word is STRESSED", surface.shout),
    "shout": Operation("THE WHOLE TEXT IS SHOUTED", surface.shout),
    "space-before": Operation("why? → why ?", surface.space_before),
    "no-space-after": Operation("yes, please → yes,please", surface.no_space_after),
    "join": Operation("of the → ofthe", surface.join_words),
    "split": Operation("because → be cause", EachWord(spelling.split_word)),
    "extra-spaces": Operation("a space too many", surface.extra_spaces),
}


def change_for(name: str, language: str | None) -> Change | None:
    """An operation as it works in a language, or None if it needs a list that the language lacks."""
    if name == "keyboard":
        return EachWord(partial(spelling.keyboard, spelling.neighbouring_keys(language)))
    return OPERATIONS[name].change or built_in(name, language)
