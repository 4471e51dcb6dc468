import pytest

from robust_mt.text.case import capitalise, decapitalise, lower, upper


@pytest.mark.parametrize(
    ("language", "small", "title", "capitals"),
    [
        ("tr", "ışık", "Işık", "IŞIK"),
        ("tur_Latn", "istanbul", "İstanbul", "İSTANBUL"),
        ("az", "iki ıslaq", "İki ıslaq", "İKİ ISLAQ"),
        ("en", "idle iris", "Idle iris", "IDLE IRIS"),
        (None, "ijs", "Ijs", "IJS"),
        ("nl", "ijs", "IJs", "IJS"),
        ("el", "σας", "Σας", "ΣΑΣ"),
        ("hr", "ǆep", "ǅep", "ǄEP"),
        ("de", "", "", ""),
    ],
)
def test_each_case_turns_into_the_others(language, small, title, capitals):
    assert lower(title, language) == lower(capitals, language) == decapitalise(title, language) == small
    assert upper(small, language) == upper(title, language) == capitals
    assert capitalise(small, language) == capitalise(title, language) == title


def test_letters_with_no_capital_of_their_own():
    assert upper("Straße", "de") == "STRASSE"
    assert lower("STRAẞE", "de") == "straße"
    assert upper("Η οδός ή ο Μάιος, ταΐζω café", "el") == "Η ΟΔΟΣ Ή Ο ΜΑΪΟΣ, ΤΑΪΖΩ CAFÉ"
    assert capitalise("όχι", "el") == "Όχι"
    assert lower("İzmir and I\u0307zmit", "en") == "izmir and izmit"
