import random

import pytest

from robust_mt.text.spans import between, find_spans, protected_spans

SPANS = {
    "link": [
        *("https://example.org/a?id=7&page=2", "example.net/shop", "www.example.se", "youtu.be/x3Fq"),
        *("https://en.example.org/wiki/Up_(film)", "invoice-2024.pdf", "shop.example.co.uk"),
    ],
    "email": ["support.team@example.org", "o'neil+shop@mail.example.co.uk"],
    "identifier": [
        *("1Z663AA3510240337", "#A48213-77", "AB-4471-X", "ab-4471-x", "7731908", "#4471", "112-4471903-22"),
        *("+44 20 7946 0123", "(555) 010-4477", "020 7946 0123", "555-010-4477", "v2.10.3", "10.0.0.12"),
        *("DE89 3704 0044 0532 0130 00", "INC0012345", "JIRA-42", "user_name", "a3f9c21", "RE/2024/118"),
        *("X7K9P", "4111 1111 1111 1111"),
    ],
    "placeholder": [
        *("%s", "%1$s", "%(name)s", "%.2f", "%ld", "%@", "{name}", "{0}", "{}", "{{customer}}", "${total}"),
        *(
            "%{count}",
            "{% endif %}",
            "{n, plural, one {# item} other {# items}}",
            "$USER",
            "%PATH%",
            "[NAME]",
        ),
    ],
    "tag": [
        "<b>",
        "</b>",
        "<br/>",
        "<br />",
        '<a href="https://example.org">',
        "&amp;",
        "[b]",
        "<0>",
        "</s>",
    ],
    "mention": ["@bookworm42", "@jo.doe", "@jo@example.social", "r/books", "/u/some_one"],
    "hashtag": ["#MondayMood", "#fail", "#2fast", "#grün"],
    "emoji": ["😡", "❤️", "👩‍👩‍👧", "👍🏽", "🇩🇪", "1️⃣", "🌻🌻🌻", ":)", ":-(", ":D", "<3", "xD", ":smile:"],
    "code": ["`git push --force`", "/etc/hosts", "C:\\Users\\me", "--dry-run"],
}


@pytest.mark.parametrize(("kind", "span"), [(kind, span) for kind, spans in SPANS.items() for span in spans])
@pytest.mark.parametrize("form", ["{}", "I saw {} there.", "Is it {}?", "Look: {}, and more."])
def test_a_span_is_found_whole_and_by_kind(kind, span, form):
    assert [(found.kind, found.text) for found in protected_spans(form.format(span))] == [(kind, span)]


@pytest.mark.parametrize(
    "text",
    [
        "c u b4 2morrow, gr8",
        "A 25-year-old paid 1,500.50 or 100% in the 1990s, by mid-2018, on 01/02/2024 at 10:30am.",
        "The 100th win, 3-0, in 2018-19 or 1914-1918, with 500GB and 1.000.000 fans, 24/7.",
        "It must be < 5 and > 2, and/or a <b and c> d.",
        "He said [the] U.S. e.g. was late.So what... it costs $5 :really.",
        "Windows® is #1, and it`s not, isn`t it -- no.",
    ],
)
def test_ordinary_text_has_no_protected_span(text):
    assert protected_spans(text) == []


def test_spans_and_the_text_between_them_make_up_the_text():
    rng = random.Random(0)
    pieces = [*(span for spans in SPANS.values() for span in spans), *" .,{}<>`%@#ab1中"]
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 12)))
        spans = find_spans(text)
        rebuilt = zip(between(text, spans), [*(span.text for span in spans), ""], strict=True)
        assert "".join(piece + span for piece, span in rebuilt) == text
        assert all(span.text for span in spans)
