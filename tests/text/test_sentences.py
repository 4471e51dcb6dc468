import pytest

from robust_mt.text.sentences import count_sentences, split_sentences, split_text


@pytest.mark.parametrize(
    "marked",
    [
        "Great product.|Fast delivery.|Would buy again.",
        "i love it.|its great.|wtf??|no way!!!|ok... so what",
        'Dr. Lee left at 5 p.m. on Monday.|"Why?" he said.|"I am late.|Really late."|(See p. 3.|It is fine.)',
        "I said no.|It is at example.com/a?b=1.|Use `a. B` or {n, plural, one {One. Go} other {No}}.",
        "Well...|That is it.",
        "It costs 3.50 in the U.S. and 4.20 elsewhere.",
    ],
)
def test_sentences_end_where_a_reader_would_end_them(marked):
    assert split_sentences(marked.replace("|", " "), "en") == marked.split("|")


def test_other_scripts_and_languages_have_their_own_ends():
    assert split_sentences("我来了。他说：「好。」你好吗？", "zh") == [
        "我来了。",
        "他说：「好。」",
        "你好吗？",
    ]
    assert split_sentences("Am 3. Mai kam er z.B. spät. Gut.", "de") == [
        "Am 3. Mai kam er z.B. spät.",
        "Gut.",
    ]


def test_a_trailing_emoji_or_link_is_no_sentence():
    assert count_sentences("Look at this! 😡 https://example.org", "en") == 1


def test_an_endless_sentence_is_cut_at_words_and_never_measured_whole():
    text, measured = "so it goes on " * 3000, []
    parts = split_text(text, "en", lambda part: measured.append(len(part)) or len(part) < 500)
    assert " ".join(parts) == text.strip() and max(map(len, parts)) < 500
    assert sum(measured) < 6 * len(text)
