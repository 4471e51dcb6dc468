import pickle
import subprocess
import sys
from collections import Counter
from random import Random, getstate
from statistics import correlation

import pytest

from robust_mt.noise import load_noise
from robust_mt.noise.operations import OPERATIONS

WRITERS = ["realistic", "typos", "asr", "ocr"]
PROTECTED = [
    "https://Example.com/A_b?q=It's",
    "www.Example.org/You",
    "Jo.Doe+x@Mail.example.com",
    "Report.pdf",
    "$1,200.50",
    "-3.5",
    "10:30",
    "COVID-19",
    "{userName}",
    "{{ Your.Name }}",
    "%(Name)s",
    '<a href="You, Too">',
    "&Auml;",
    "`Run This`",
    "@SomeOne",
    "#BestDay",
    "MAX_SIZE",
    ":D",
    "👩‍👩‍👧",
    "Ⓜ️",
]


def changed_share(clean, noised):
    lost = sum((Counter(a.split()) - Counter(b.split())).total() for a, b in zip(clean, noised, strict=True))
    return lost / sum(len(text.split()) for text in clean)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("ratio", [0.1, 0.2, 0.4])
def test_the_ratio_is_about_the_share_of_words_changed(sentences, name, ratio):
    noise = load_noise(name, "en")
    assert changed_share(sentences, [noise(text, ratio) for text in sentences]) == pytest.approx(
        ratio, abs=0.09 if name == "realistic" else 0.35 * ratio
    )


@pytest.mark.parametrize("name", ["paper", *WRITERS])
def test_ratio_0_returns_the_same_text(name):
    text = " Odd\u00a0 spacing ,\te\u0301 \r\u2028"
    assert load_noise(name, "en")(text, 0) == text


def test_habits_go_together_and_writers_differ(sentences):
    noise = load_noise("realistic", "en")
    noised = [noise(text) for text in sentences]
    assert correlation([text.islower() for text in noised], [text[-1].isalpha() for text in noised]) > 0.2
    shares = sorted(changed_share([a], [b]) for a, b in zip(sentences, noised, strict=True))
    assert shares[len(shares) // 10] < 0.06 and shares[-len(shares) // 10] > 0.35


def test_a_rare_listed_phrase_is_often_rewritten():
    noise = load_noise("realistic", "en")
    assert (
        sum("iirc" in noise("It was red, if I recall correctly.", seed=s).lower() for s in range(300)) > 100
    )


def test_phrases_come_with_the_weight_of_their_commonest_variant():
    phrases = load_noise("realistic,paper", "en").phrases()
    assert len(phrases) > 1500 and phrases["by the way"] == 4 > phrases["the"]
    assert load_noise("paper").phrases() == {}


@pytest.mark.parametrize("name", WRITERS)
def test_numbers_links_placeholders_markup_and_emoji_stay(name):
    noise = load_noise(name, "en")
    for span in PROTECTED:
        for seed in range(15):
            assert (
                span
                in noise(f"Please see {span} before you go. Is it {span}?", 0.8, seed).rpartition(span)[0]
            )


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("zh", "我今天很高兴，因为天气很好。我们去公园吧！"),
        ("ja", "今日はとてもいい天気ですね。公園に行きましょう。"),
        ("th", "วันนี้อากาศดีมาก เราไปเที่ยวที่สวนกันไหม"),
        ("ru", "Сегодня очень хорошая погода, пойдём гулять в парк."),
        ("de", "Ich habe keine Ahnung, ob das für einen Tag reicht."),
        ("fr", "Je ne sais pas pourquoi c'est déjà fermé."),
    ],
)
@pytest.mark.parametrize("name", WRITERS)
def test_other_languages_get_noise_that_leaves_most_of_the_text(language, text, name):
    noise = load_noise(name, language)
    noised = [noise(text, 0.2, seed) for seed in range(60)]
    assert sum(each != text for each in noised) > 25
    assert sum((Counter(text.lower()) & Counter(each.lower())).total() for each in noised) > 0.7 * 60 * len(
        text
    )


def test_no_text_breaks_an_operation_or_comes_back_blank():
    pieces = [
        *"aI İß.,!?'\"’-:\0\\1\t\u0301中んดี«»",
        "you",
        "The ",
        "I hope ",
        "ing",
        "👩‍👩‍👧",
        "<b>",
        "\ud800",
    ]
    names = [name for name in OPERATIONS if name != "lexicon"]
    rng = Random(0)
    for name in ["paper", *WRITERS, *names]:
        noise = load_noise(name, "en")
        for seed in range(80):
            text = "".join(rng.choices(pieces, k=rng.randrange(12)))
            noised = noise(text, rng.choice([0.3, 1]), seed)
            assert bool(noised.strip()) == bool(text.strip())
            assert name == "paper" or noised.count("👩‍👩‍👧") == text.count("👩‍👩‍👧")


def test_noise_is_the_same_in_another_process_and_needs_no_torch(sentences):
    noise = load_noise("paper,realistic,typos,asr,ocr", "en", vocabulary=sentences)
    state = getstate()
    here = [noise(text, 0.3, (1, "a")) for text in sentences[:100]]
    assert getstate() == state
    assert here != [noise(text, 0.3, (2, "a")) for text in sentences[:100]]
    script = (
        "import pickle, sys, robust_mt.cli.noise; noise, texts = pickle.load(sys.stdin.buffer);"
        "assert not {'torch', 'numpy'} & set(sys.modules);"
        "pickle.dump([noise(text, 0.3, (1, 'a')) for text in texts], sys.stdout.buffer)"
    )
    there = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps((noise, sentences[:100]))
    )
    assert pickle.loads(there) == here
