"""Every operation by name, in the order in which a writer's are applied."""

from functools import partial
from typing import NamedTuple

from robust_mt.noise import spelling, surface
from robust_mt.noise.rewriting import Change, EachWord
from robust_mt.noise.spelling import in_words
from robust_mt.noise.wordlists import built_in


class Operation(NamedTuple):
    summary: str
    change: Change | None = None  # None: it is made for each language, most often from a list of that name.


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
    "repeat": Operation("the → the the"),
    "truncation": Operation("restaurant → restaur", EachWord(spelling.truncation)),
    "dropped-vowels": Operation("friend → frnd", EachWord(spelling.dropped_vowels)),
    "elongation": Operation("long → looong", in_words(spelling.elongation, 2)),
    "keyboard": Operation("a neighbouring key, on the language's layout"),
    "transposition": Operation("from → form", in_words(spelling.transposition, 3)),
    "dropped-letter": Operation("which → whch", in_words(spelling.dropped_letter, 4)),
    "doubled-letter": Operation("which → whiich", in_words(spelling.doubled_letter, 3)),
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
    "split": Operation("because → be cause", in_words(spelling.split_word, 5)),
    "extra-spaces": Operation("a space too many", surface.extra_spaces),
}


def change_for(name: str, language: str | None) -> Change | None:
    """An operation as it works in a language, or None if it needs a list that the language lacks."""
    if name == "keyboard":
        return in_words(partial(spelling.keyboard, language), 2)
    if name == "repeat":
        return EachWord(partial(spelling.repeat, language))
    return OPERATIONS[name].change or built_in(name, language)
