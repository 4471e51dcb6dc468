import pytest

from robust_mt import RobustMTError, load_translator
from robust_mt.decoding.glossary import read_glossary
from robust_mt.decoding.texts import load_decoder

TEXT = "The term: Acme, Inc. has my shopping cart at the café."
WRITTEN = ["Acme, Inc.", "Warenkorb", "Lokal"]


def written(glossary):
    return [translation for _, translation in glossary.find(TEXT)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="terms.tsv"):
        (tmp_path / name).write_bytes(content.encode())
        return read_glossary(tmp_path / name, ("en", "de"))

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.tsv", "Acme, Inc.\nshopping cart\tWarenkorb\ncafé\tLokal\ncafé\tLokal"),
        (
            "t.txt",
            "# Ours\rAcme, Inc.\t# a name\rshopping\u00a0 cart\tWarenkorb # no plural\rcafe\u0301\tLokal",
        ),
        ("t.tsv", "Our terms\n\nde\tfr\ten\n\t\tAcme, Inc.\nWarenkorb\tpanier\tshopping cart\nLokal\t\tcafé"),
        (
            "t.csv",
            "\ufeffTerm;Translation;Note\r\nAcme, Inc.;;\r\nshopping cart;Warenkorb;UI\r\ncafé;Lokal;\r\n",
        ),
        ("t.csv", '"Acme, Inc.",,en,de\nshopping cart,Warenkorb,en,de\ncafé,Lokal,EN,DE\ncafé,bar,en,it'),
    ],
)
def test_a_glossary_means_the_same_however_it_was_saved(read, name, content):
    assert written(read(content, name)) == WRITTEN


def test_the_heading_of_a_list_to_keep_is_no_term(read):
    assert written(read("Term\nAcme, Inc.\ncafé\n")) == ["Acme, Inc.", "café"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.tsv", "cart\tKorb\nbag\tTasche\ncart\tWagen", "line 3: 'cart' .* 'Korb' and as 'Wagen'"),
        ("t.tsv", "cart\ncart\tKorb", "line 2: .* as 'cart' and as 'Korb'"),
        ("t.tsv", "en\tde-DE\tde-CH\nbike\tRad\tVelo", "'Rad' and as 'Velo'"),
        ("t.tsv", "cart\tKorb|Wagen", "several translations"),
        ("t.tsv", "English\tFrench\ncart\tpanier", "not for en and de"),
        ("t.tsv", "1\tcart\tKorb", "first column"),
        ("t.tsv", "bag\tTasche\n\tKorb", "line 2: the first column"),
        ("t.txt", "bag\tTasche\ncart = Korb", "line 2: .* Put a tab"),
        ("t.txt", "bag\tTasche\ncart    Korb", "line 2: .* Put a tab"),
        ("t.txt", "Acme\nbag,Tasche\ncart,Korb", "line 2: .* Put a tab"),
        ("t.csv", "Acme Cloud\nAcme, Inc.", "line 2: the comma"),
        ("t.csv", 'bag,Tasche\n"shopping\ncart",Korb', "line 2: a quote is not closed"),
        ("t.tsv", '"shopping\tcart"\tKorb', "line 1: a quote is not closed"),
        ("t.tsv", "# Nothing yet\n", "no terms for en to de"),
    ],
)
def test_an_unclear_glossary_is_refused_with_its_line(read, name, content, message):
    with pytest.raises(RobustMTError, match=message):
        read(content, name)


def test_the_models_languages_choose_the_columns(tiny_model, tmp_path):
    (path := tmp_path / "terms.csv").write_text("German,Italian,English\nLokal,bar,café\n", "utf-8")
    decoder = load_decoder(load_translator(tiny_model("t5"), "en", "it"), glossary=path)
    assert written(decoder.glossary) == ["bar"]
