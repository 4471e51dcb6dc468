from datasets import Dataset

from robust_mt.data.selection import choose, join_short


def corpus(sources):
    return Dataset.from_dict({"source": sources, "target": [source.upper() for source in sources]})


def test_the_choice_favours_rare_phrases_drops_repeats_and_fills_its_share():
    rare = [f"To be honest, it’s {n}." for n in range(10)]
    plain = [f"Nothing is honest in {n}." for n in range(990)]
    pairs = corpus([*rare, *plain, *[plain[0].lower()] * 200])
    chosen = list(choose(pairs, 0.1, {"to be honest": 1.0, "It's": 1.0}, seed=0)["source"])
    assert len(set(chosen) & set(rare)) >= 9
    assert len({source.lower() for source in chosen}) == len(chosen)
    assert 0.1 <= len("".join(chosen)) / len("".join(pairs["source"])) < 0.102


def test_joining_keeps_every_sentence_once_and_beside_its_translation():
    sources = [*(f"Line {n}." for n in range(300)), "no full stop", "long " * 20 + "line."]
    joined = join_short(corpus(sources), {"source": "en", "target": "de"}, seed=0)
    assert 180 < len(joined) < 260 and set(sources[-2:]) <= set(joined["source"])
    assert sorted(" ".join(joined["source"]).split()) == sorted(" ".join(sources).split())
    assert [source.upper() for source in joined["source"]] == list(joined["target"])
