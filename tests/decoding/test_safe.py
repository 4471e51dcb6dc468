import codecs
import json
import random
import re
from pathlib import Path

import pytest

from robust_mt import RobustMTError, load_translator, translate_texts
from robust_mt.decoding.texts import load_decoder
from tests.decoding.scripted import script
from tests.runs import EN_DE
from tests.text.test_spans import SPANS

MESSAGES = list(map(json.loads, Path(__file__).with_name("messages.jsonl").read_text("utf-8").splitlines()))
ALL_SPANS = [span for spans in SPANS.values() for span in spans]


def cipher(text):
    """A perfect translator into a language of its own, which copies what has a digit in it."""
    return re.sub(r"\b[A-Za-z]+\b", lambda word: codecs.encode(word[0], "rot13"), text)


@pytest.fixture
def translate(tiny_model, monkeypatch):
    """`translate(model, *texts)` gives the translations, and keeps what the model was given in `.given`."""
    translator = load_translator(tiny_model("t5"), "en", "it")

    def run(model, *texts, **options):
        run.given = script(monkeypatch, model)
        return load_decoder(translator, **options).translate(texts)

    return run


def test_sentences_are_translated_one_by_one_and_their_spacing_is_kept(translate):
    text = '  It is late.  Dr. Lee left!\twhy now? He said "Go home. Sleep well."\n- the end '
    (output,) = translate(lambda text: re.match(r".*?([!?]|(?<!Qe)\.|$)\"?", cipher(text))[0], text)
    assert (output.text, output.lost) == (cipher(text), ())


DAMAGED = {
    "faithful": cipher,
    "drops stand-ins": lambda text: cipher(re.sub(r"\S*\d\S*", "", text)),
    "doubles them": lambda text: cipher(re.sub(r"\w*\d+", r"\g<0> \g<0>", text)),
    "mangles them": lambda text: cipher(re.sub(r"\d", r"\g<0>0", text)),
    "reverses the words": lambda text: cipher(" ".join(text.split()[::-1])),
    "says nothing": lambda text: "",
    "loops": lambda text: "la la la " * 50,
}


@pytest.mark.parametrize("model", DAMAGED)
def test_spans_come_through_once_whatever_the_model_does(translate, model):
    rng, cases = random.Random(0), []
    lookalikes = ["X1", "x2", "4711", "\ufffc", "Łódź"]
    while len(cases) < 60:
        spans = [*rng.sample(ALL_SPANS, rng.randint(1, 3)), *rng.sample(lookalikes, rng.randint(0, 1))]
        text = "we " + " ".join(f"{span} {rng.choice(['sent it', 'is here. Look', 'and'])}" for span in spans)
        if all(text.count(span) == 1 for span in spans):
            cases.append((text, [span for span in spans if span != "4711" or model == "faithful"]))
    outputs = translate(DAMAGED[model], *(text for text, _ in cases))
    for (text, spans), output in zip(cases, outputs, strict=True):
        assert [output.text.count(span) for span in spans] == [1] * len(spans), (text, output)


def test_tags_and_printf_codes_keep_their_order_and_named_placeholders_may_move(translate):
    texts = ["we <b>like</b> it", "we sent %s to %d", "from {a} to {b}"]
    tags, printf, named = (each.text for each in translate(DAMAGED["reverses the words"], *texts))
    assert (tags, printf, named) == ("jr <b>yvxr</b> vg", "frag jr %s gb %d", "{b} gb {a} sebz")


def test_markup_ends_sentences_and_the_model_never_sees_it(translate):
    (output,) = translate(cipher, "<ul><li>red dog</li><li>old <b>{n}</b> cats</li></ul>")
    assert output.text == "<ul><li>erq qbt</li><li>byq <b>{n}</b> pngf</li></ul>"
    assert sorted(translate.given) == ["old X1 cats", "red dog"]


@pytest.mark.parametrize(
    "text", ["", "  ", "12:30", "👩‍👩‍👧 ❤️", "...?!", "@jo #fail", "<br/>", "{a}: %s", "5 €"]
)
def test_a_line_with_nothing_to_translate_passes_through(translate, text):
    assert translate(cipher, text)[0].text == text
    assert translate.given == []


def test_invisible_characters_change_nothing(translate):
    rng, text = random.Random(0), "Mail jo@example.org now. Order AB-4471 is late."
    marks = "\u00ad\u200b\u200c\u200d\u200e\u202a\u2060\ufeff\x07"
    hidden = "".join(letter + rng.choice(marks) * (rng.random() < 0.3) for letter in text)
    assert len(set(translate(cipher, text, hidden))) == 1


def test_capitals_reach_the_model_in_ordinary_case_and_come_back_as_capitals(translate):
    whole, part, acronym = translate(cipher, "THE DOG SEES AB-4471-x.", "the HORSE sees", "the RED sees")
    assert (whole.text, part.text, acronym.text) == (
        "GUR QBT FRRF AB-4471-x.",
        "gur ubefr frrf",
        "gur ERQ frrf",
    )
    assert "The dog sees X1." in translate.given


def test_a_run_on_line_loses_no_word_to_a_model_that_stops_early(translate):
    text = " ".join(f"{word}{letter}" for letter in "abcdefghij" for word in ("red", "dog", "sees", "old"))
    (output,) = translate(lambda text: cipher(" ".join(text.split()[:6])), text)
    assert (output.text, output.lost) == (cipher(text), ())


def test_a_line_far_beyond_the_models_limit_loses_nothing(translate):
    text = " ".join(f"dog {{n{number}}} sees" for number in range(400))
    assert translate(cipher, text)[0].text == text.replace("dog", "qbt").replace("sees", "frrf")


def test_a_changed_number_is_sent_again_as_a_stand_in(translate):
    (output,) = translate(lambda text: cipher(text).replace("318", "381"), "We sold 318 cats.")
    assert (output.text, output.lost) == ("Jr fbyq 318 pngf.", ())


def test_a_loop_is_tried_again_as_a_tidy_sentence(translate):
    (output,) = translate(lambda text: cipher(text) if text.endswith(".") else "hund " * 40, "red dog")
    assert (output.text, output.lost) == ("Erq qbt.", ())


@pytest.mark.parametrize(
    ("model", "text", "words"),
    [
        (DAMAGED["says nothing"], "the red dog", "wrote nothing"),
        (DAMAGED["loops"], "la ", "repeated itself"),
        (lambda text: text, "the red dog", "still in the source"),
        (lambda text: "gur ☃qbt", "gur \ufffdqbt", "cannot write a character"),
    ],
)
def test_what_stays_lost_is_named_with_its_line(tiny_model, monkeypatch, caplog, model, text, words):
    script(monkeypatch, model)
    outputs = translate_texts(load_translator(tiny_model("t5"), "en", "it"), ["", ":)", "the red dog"])
    assert outputs[2] == text.strip()
    assert re.search(rf"In 1 line, .*{words}.*: line 3\.", caplog.text)


def test_glossary_terms_are_kept_or_translated_as_told(translate):
    glossary = {"Acme Cloud": None, "cart": "Warenkorb", "cart rule": "Regel", "IT": "EDV", "X200 Pro": None}
    text = "acme  cloud has a Cart rule, a cart, a carton, an X200 Pro, and it is for IT at a.com/cart"
    (output,) = translate(cipher, text, glossary=glossary)
    assert (
        output.text
        == "acme  cloud unf n Regel, n Warenkorb, n pnegba, na X200 Pro, naq vg vf sbe EDV ng a.com/cart"
    )
    with pytest.raises(RobustMTError, match="--raw"):
        translate(cipher, text, glossary=glossary, raw=True)


@pytest.mark.parametrize(
    ("languages", "text", "expected"),
    [(("zh", "en"), "你好。你好。", "Hello. Hello."), (("en", "zh"), "Hello. Hello.", "你好。你好。")],
)
def test_spaces_between_sentences_follow_the_targets_script(
    tiny_model, monkeypatch, languages, text, expected
):
    script(monkeypatch, {"你好。": "Hello.", "Hello.": "你好。"}.get)
    assert translate_texts(load_translator(tiny_model("byt5"), *languages), [text]) == [expected]


@pytest.mark.hub
def test_t5_small_gets_awkward_messages_right():
    texts = [text for case in MESSAGES for text in (case["text"], case.get("same_as", ""))]
    outputs = translate_texts("google-t5/t5-small", texts, source_lang="en", target_lang="de")
    for case, output, other in zip(MESSAGES, outputs[::2], outputs[1::2], strict=True):
        assert all(output.count(span) == 1 for span in case.get("keeps", [])), output
        assert output == case.get("output", output)
        assert output.lower() == (other or output).lower()
        assert len(re.findall(r"[.!?]( |$)", output)) == case.get("sentences") or "sentences" not in case
    assert outputs[-2] == "Österreich hat viel Öl."
    assert any(re.search("[-−]5", output) for output in outputs)


@pytest.mark.hub
def test_t5_small_neither_answers_in_english_nor_translates_markup():
    expected = {
        "The room was dirty and noisy.": "Zimmer",
        "I was charged twice but only got one item.": r"\bnur\b",
        "Click the <button disabled> element.": "<button disabled>",
        "Hello <%= name %> and [[user]], welcome.": r"<%= name %>.*\[\[user\]\]",
        "Read the <b>terms</b> before you sign.": r"<b>\w+</b>",
        "Type DELETE to confirm.": "DELETE",
        "Use the code SUMMER at the checkout.": "SUMMER",
        "It costs £40, €45 or $50.": "(£|Pfund).*(€|Euro).*(\\$|Dollar)",
        "my parcel hasnt arrived.i want a refund.please help me": "[Bb]itte",
        r"Open C:\Program Files\Acme\app.exe now.": r"C:\\Program Files\\Acme\\app.exe",
        "{I am really not happy with this service}": "nicht",
        "Both teams ate an apple.": "Apfel",
        "IT IS BROKEN, PLEASE HELP US": "UNS",
        "Sign in with Apple.": "^Anmelden.*Apple",
    }
    glossary = {"Teams": None, "Apple": None, "IT": None, "US": "USA", "sign in": "anmelden"}
    outputs = translate_texts("google-t5/t5-small", list(expected), glossary=glossary, **EN_DE)
    assert [
        o for o, pattern in zip(outputs, expected.values(), strict=True) if not re.search(pattern, o)
    ] == []


def test_an_icu_choice_is_kept_whole_and_counted(translate):
    text = "{n, plural, one {You have # message} other {You have # messages}}"
    (output,) = translate(cipher, text)
    assert (output.text, output.lost) == (text, ("icu",))
