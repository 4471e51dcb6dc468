import pytest

from robust_mt.text.errors import lost_numbers, lost_spans, stops_short


@pytest.mark.parametrize(
    ("source", "output", "lost"),
    [
        ("It costs 1,250.50 dollars.", "Es kostet 1.250,50 Dollar.", []),
        ("We sold 15,000.", "Nous en avons vendu 15 000.", []),
        ("At 5 pm, 3 of us left, at 10:30.", "Um 17 Uhr gingen drei, um halb elf.", []),
        ("In 2018-19 it was −5.", "2018/19 waren es -5.", []),
        ("It was -5.", "Es waren 5.", ["-5"]),
        ("We sold 318 of 47.", "Wir verkauften 3180 von 47.", ["318"]),
    ],
)
def test_a_number_may_be_written_another_way_but_not_changed(source, output, lost):
    assert [span.text for span in lost_numbers(source, output)] == lost


@pytest.mark.parametrize("output", ["Auftrag", "Auftrag AB-44710", "AB-4471 Auftrag AB-4471"])
def test_a_span_that_is_missing_changed_or_doubled_is_lost(output):
    assert [span.text for span in lost_spans("order AB-4471", output)] == ["AB-4471"]
    assert lost_spans("order AB-4471", "der AB-4471-Auftrag") == []


def test_spans_that_begin_alike_are_counted_apart():
    spans = [f"@user{n}" for n in range(300)] + ["a_" * 3000 + "a", "example.org", "example.org/help"]
    assert lost_spans(" ".join(spans), " ".join(spans[::-1])) == []
    assert [span.text for span in lost_spans(" ".join(spans), " ".join(spans[:3] + spans[4:]))] == ["@user3"]


def test_length_is_compared_across_scripts():
    source = "I ordered a lamp last week, and it arrived broken."
    assert not stops_short(source, "我上周订了一盏灯，送到时已经坏了。", "en", "zh")
    assert stops_short(source, "我订了灯。", "en", "zh")
    assert stops_short(source, "Ich bestellte eine Lampe.", "en", "de")
