import pytest

from robust_mt.text.entries import read_entries


@pytest.mark.parametrize(
    "header", ["", "en\tde\n", "Terms\n\nEnglish\tDeutsch\tNote\n", "Term\tTranslation\n"]
)
def test_a_header_is_no_entry_but_the_same_words_further_down_are(tmp_path, header):
    (path := tmp_path / "terms.txt").write_text(f"{header}cart\tKorb\nAcme, Inc.\nEnglish\tDeutsch\n")
    entries = read_entries(path, "glossary", ("en_XX", "de_DE"))
    assert [entry[1:3] for entry in entries] == [
        ("cart", ["Korb"]),
        ("Acme, Inc.", []),
        ("English", ["Deutsch"]),
    ]
