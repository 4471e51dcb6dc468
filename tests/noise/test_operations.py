import pytest

from robust_mt.noise import load_noise
from robust_mt.noise.operations import OPERATIONS
from robust_mt.noise.rewriting import Lexicon
from robust_mt.noise.wordlists import LISTS, built_in
from tests.text.test_spans import SPANS

# operation, language, text, one of its results when it applies everywhere
EXAMPLES = [
    ("contraction", "en", "I do not go", "I don't go"),
    ("acronym", "en", "To be honest, I don’t know", "Tbh, idk"),
    ("acronym", "fr", "aide-moi s'il te plaît", "aide-moi stp"),
    ("expansion", "en", "It isn't", "It is not"),
    ("reduction", "en", "We want to go", "We wanna go"),
    ("reduction", "de", "Wie geht es?", "Wie gehts?"),
    ("dropped-subject", "en", "I hope so. Do you mind?", "Hope so. You mind?"),
    ("dropped-word", "en", "Shut the door", "Shut door"),
    ("dropped-word", "fr", "Je ne sais pas", "Je sais pas"),
    ("abbreviation", "en", "tea without people", "tea w/o ppl"),
    ("clipping", "en", "probably", "prob"),
    ("compound", "en", "a lot", "alot"),
    ("texting", "en", "Are you here", "R u here"),
    ("respelling", "en", "enough", "enuf"),
    ("digits", "en", "before", "b4"),
    ("misspelling", "en", "Separate", "Seperate"),
    ("grammar", "en", "I should have", "I should of"),
    ("homophone", "de", "seit", "seid"),
    ("interjection", "en", "so", "sooo"),
    ("ending", "en", "bringing a thing", "bringin a thing"),
    ("phonetic", "en", "graph", "graf"),
    ("filler", "de", "das Haus", "das äh Haus"),
    ("repeat", "en", "The", "The the"),
    ("truncation", "en", "comfortable", "comfort"),
    ("dropped-vowels", "en", "friend Maria", "frnd Maria"),
    ("elongation", "en", "long", "looong"),
    ("keyboard", "en", "at", "ay"),
    ("keyboard", "de", "at", "az"),
    ("keyboard", "fr", "de", "dz"),
    ("keyboard", "ru", "да", "дп"),
    ("transposition", "fr", "le\u0301s", "lse\u0301"),
    ("dropped-letter", "en", "which", "whch"),
    ("doubled-letter", "en", "cat", "caat"),
    ("character", "ja", "はい", "ハイ"),
    ("character", "th", "ไม่", "ไไม"),
    ("accents", "fr", "Déjà e\u0301 ßй が ดี", "Deja e ssй が ดี"),
    ("shapes", "en", "m", "rn"),
    ("look-alike", "en", "a", "\u0430"),
    ("dots", "en", "Mr. Li left the U.S. today.", "Mr Li left the US today."),
    ("run-on", "en", "Ask Dr. Li. He knows. I don't.", "Ask Dr. Li he knows I don't."),
    ("all-punctuation", "en", 'Well, "it\'s 3.5" - no?', "Well it's 3.5 no"),
    ("final-stop", "en", 'Go. "Now."', 'Go. "Now"'),
    ("final-stop", "zh", "走吧。", "走吧"),
    ("commas", "en", "Yes, 1,000", "Yes 1,000"),
    ("question-marks", "fr", "Quoi\u00a0?", "Quoi"),
    ("apostrophes", "en", "I’m Tom's", "Im Toms"),
    ("quotes", "de", "„ja“", "ja"),
    ("hyphens", "en", "well-known e-mail", "well known email"),
    ("wrong-marks", "en", "So: go?", "So, go."),
    ("repeated-marks", "en", "Why?", "Why???"),
    ("ellipses", "en", "Go. Now.", "Go... Now..."),
    ("quote-style", "en", 'It\'s "ok"', "It’s “ok”"),
    ("narrow-punctuation", "zh", "好，走。", "好,走."),
    ("lowercase-start", "en", "Ask Tom. He knows", "ask Tom. he knows"),
    ("lowercase-names", "en", "Ask Tom. He knows", "Ask tom. He knows"),
    ("lowercase-i", "en", "So I'm AI", "So i'm AI"),
    ("lowercase", "ru", "Да, I", "да, i"),
    ("capitals", "en", "it's mine", "It's Mine"),
    ("title-case", "en", "my car", "My Car"),
    ("shout-word", "en", "no", "NO"),
    ("shout", "en", "it's mine", "IT'S MINE"),
    ("space-before", "en", "Oh, why?", "Oh , why ?"),
    ("no-space-after", "en", "Oh, no, 1, 2", "Oh,no, 1, 2"),
    ("join", "en", "of the 1 2", "ofthe 1 2"),
    ("split", "en", "because", "be cause"),
    ("extra-spaces", "en", "a b", "a  b"),
]


# Turkish pairs I with ı and İ with i, Dutch IJ is one letter, and Greek capitals have no accents.
EXAMPLES += [
    ("lowercase", "tr", "IŞIK İstanbul I\u0307zmir", "ışık istanbul izmir"),
    ("lowercase", "en", "IRIS in İstanbul", "iris in istanbul"),
    ("lowercase-start", "tr", "Işık var. İyi", "ışık var. iyi"),
    ("lowercase-names", "az", "Bu İlham", "Bu ilham"),
    ("title-case", "tr", "iki ışık", "İki Işık"),
    ("title-case", "nl", "het ijs", "Het IJs"),
    ("shout", "tur_Latn", "iki ışık", "İKİ IŞIK"),
    ("shout", "el", "καλημέρα", "ΚΑΛΗΜΕΡΑ"),
    ("run-on", "tr", "Gel. Işık var. İyi.", "Gel ışık var iyi."),
    ("repeat", "tr", "Işık", "Işık ışık"),
    ("keyboard", "tr", "AŞ", "Aİ"),
]


@pytest.mark.parametrize(("name", "language", "text", "expected"), EXAMPLES)
def test_each_operation_makes_its_change(name, language, text, expected):
    noise = load_noise(name, language)
    assert expected in {noise(text, 1, seed) for seed in range(150)}


@pytest.mark.parametrize("name", sorted(OPERATIONS.keys() - {"lexicon"}))
def test_no_operation_changes_a_protected_span(name):
    noise = load_noise(name, "en")
    for seed, span in enumerate(span for spans in SPANS.values() for span in spans):
        assert span in noise(f"Did you see {span} there?", 1, seed)


def test_a_lexicon_matches_and_capitalises_by_the_language(tmp_path):
    (path := tmp_path / "words.tsv").write_text("ışık\tisik\niyi\tii\nsık\tsk\n", "utf-8")
    assert load_noise("lexicon", "tr", lexicon=path)("Işık var. İyi SIK SİK", 1) == "İsik var. İi Sk SİK"


def test_the_longest_of_many_phrases_with_one_first_word_wins():
    lexicon = Lexicon({"the" + " old" * count: {str(count): 1} for count in range(0, 40, 2)})
    text = "the old old old the olden, the old oldest"
    assert [text[start:end] for start, end, _ in lexicon.find(text)] == ["the old old", "the", "the"]


def test_every_operation_has_an_example():
    assert {name for name, *_ in EXAMPLES} == set(OPERATIONS) - {"lexicon"}


@pytest.mark.parametrize(
    ("name", "text"),
    [("respelling", "Meet Will"), ("abbreviation", "Mr Black"), ("texting", "youth, bayou, you'ns")],
)
def test_lists_leave_names_and_parts_of_words_alone(name, text):
    assert load_noise(name, "en")(text, 1) == text


def test_going_to_a_place_never_becomes_gonna():
    noise = load_noise("reduction", "en")
    assert all(" to the " in noise("I'm going to the shop", 1, s).replace(" da ", " the ") for s in range(50))


def test_a_writer_keeps_to_one_variant():
    noise = load_noise("texting", "en")
    assert {len(set(noise("you you you you", 0.3, seed).split())) for seed in range(100)} == {1}


@pytest.mark.parametrize(
    "path", sorted(LISTS.glob("*/*.tsv")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_every_list_belongs_to_an_operation_and_every_entry_can_match(path):
    name = path.name.split(".")[0]
    assert OPERATIONS[name].change is None
    found = built_in(name, path.parent.name)
    for phrase, variants in found.entries.items() if isinstance(found, Lexicon) else ():
        assert (0, len(phrase)) in [(start, end) for start, end, _ in found.find(phrase)]
        assert phrase not in variants.texts
