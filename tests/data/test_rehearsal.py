from collections import Counter

import pytest
from datasets import Dataset

from robust_mt import Curriculum, CurriculumNoiseCollator, load_noise, load_translator
from robust_mt.data.lengths import measure
from robust_mt.data.rehearsal import Rehearsal
from robust_mt.text.sentences import count_sentences
from robust_mt.text.spans import KINDS, protected_spans
from tests.toy import WORDS, toy_pairs


def teacher(texts, codec, name):
    """Word for word, in any language. It fails on birds."""
    return [
        "" if "bird" in t.lower() else " ".join(WORDS.get(word, word) for word in t.split()) for t in texts
    ]


@pytest.fixture(scope="module")
def rehearse(tiny_model):
    translator = load_translator(tiny_model("t5"), "en", "de")
    pairs = Dataset.from_list(
        [{"source": f"{s.capitalize()}.", "target": f"{t}."} for s, t in toy_pairs(300)]
    )
    others = [translator.codec.towards(code) for code in ("fr", "ro")]

    def rows(seed):
        return list(
            Rehearsal(translator.codec, others, teacher, measure(pairs, translator.codec), seed).rows(20_000)
        )

    return translator.codec, rows


def test_every_skill_is_rehearsed_with_a_target_that_shows_it(rehearse):
    rows = rehearse[1](0)
    kinds = Counter()
    for row in rows:
        for span in protected_spans(row["source"]):
            assert span.text.rstrip(".") in row["target"]
            kinds[span.kind] += 1
    assert kinds.keys() == set(KINDS)
    passages = [
        row
        for row in rows
        if not row["target_lang"] and row["source"].count(". ") and not protected_spans(row["source"])
    ]
    assert {count_sentences(row["source"], "en") for row in passages} >= {2, 3}
    assert all(row["source"].count(".") == row["target"].count(".") for row in passages)
    assert {
        row["typed"] == row["source"].upper() for row in rows if row["typed"] and not row["target_lang"]
    } == {True}
    assert {row["target_lang"] for row in rows if row["typed"] == row["source"]} == {"de", "fr", "ro"}
    assert all(row["target"] for row in rows)
    assert rows == rehearse[1](0) != rehearse[1](1)


def test_a_batch_gives_each_row_its_own_direction_and_noised_view(rehearse):
    codec = rehearse[0]
    rows = [
        {"source": "the dog", "target": "der hund", "typed": "THE DOG", "target_lang": None},
        {"source": "the dog", "target": "le chien", "typed": None, "target_lang": "fr"},
    ]
    batch = CurriculumNoiseCollator(codec, load_noise("delete"), Curriculum(0.0))(rows)
    texts = ["translate English to German: THE DOG", "translate English to French: the dog"]
    assert batch["noised_input_ids"].tolist() == codec.tokenizer(texts, padding=True).input_ids
