from collections import Counter

import pytest
import regex

from robust_mt.noise import load_noise

WORDS = [f"w{number}" for number in range(30)]
TEXT = " ".join(WORDS)


@pytest.mark.parametrize(("ratio", "count"), [(1e-12, 1), (0.1, 3), (0.11, 4), (0.5, 15)])
def test_exactly_the_ceiling_of_words_is_changed(ratio, count):
    for seed in range(20):
        left = load_noise("delete")(TEXT, ratio, seed).split()
        assert len(left) == 30 - count and left == [word for word in WORDS if word in left]
        replaced = load_noise("replace", vocabulary=["x y"])(TEXT, ratio, seed).split()
        new = [b for a, b in zip(WORDS, replaced, strict=True) if a != b]
        assert len(new) == count and set(new) <= {"x", "y"}


def test_each_swap_exchanges_two_neighbours_and_none_is_undone():
    for seed in range(100):
        order = [WORDS.index(word) for word in load_noise("swap")(TEXT, 0.06, seed).split()]
        assert sorted(order) == list(range(30))
        assert sum(a > b for at, a in enumerate(order) for b in order[at:]) == 2


def test_the_three_edits_are_equally_likely():
    noise = load_noise("paper", vocabulary=["x"])
    results = (noise(TEXT, 0.01, seed).split() for seed in range(3000))
    kinds = Counter(
        "delete" if len(words) < 30 else "replace" if "x" in words else "swap" for words in results
    )
    assert len(kinds) == 3 and all(900 < count < 1100 for count in kinds.values())


def test_the_order_of_the_vocabulary_does_not_matter():
    texts = ["b a", "c", "d e f"]
    assert load_noise("replace", vocabulary=texts)(TEXT, 1) == load_noise("replace", vocabulary=texts[::-1])(
        TEXT, 1
    )


@pytest.mark.parametrize("text", ["hello", "no no no", "a"])
def test_replace_changes_a_sentence_without_a_vocabulary(text):
    assert load_noise("replace")(text, 0.1) != text


def test_a_sentence_is_never_emptied():
    assert load_noise("delete")(TEXT, 1) in WORDS
    assert load_noise("delete")("alone", 1) == load_noise("swap")("alone", 1) == "alone"


def test_spacing_around_untouched_words_stays():
    noised = load_noise("replace", vocabulary=["x"])("  a\tb\u00a0 c,  d ", 0.25)
    assert regex.sub(r"\S+", "_", noised) == "  _\t_\u00a0 _  _ "


@pytest.mark.parametrize(
    "text", ["我今天很高兴见到你们", "きょうはいい天気だね", "วันนี้อากาศดีมาก", "好👩‍👩‍👧的🇩🇪呀"]
)
def test_scripts_without_spaces_lose_whole_graphemes(text):
    before = Counter(regex.findall(r"\X", text))
    for seed in range(20):
        after = Counter(regex.findall(r"\X", load_noise("delete")(text, 0.01, seed)))
        assert after < before and after.total() == before.total() - 1
