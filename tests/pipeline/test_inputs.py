import pytest

from robust_mt import RobustMTError
from robust_mt.config.recipe import load_recipe
from robust_mt.pipeline.inputs import read_corpora
from tests.runs import EN_DE
from tests.toy import toy_pairs

PAIRS = toy_pairs(5)


@pytest.mark.parametrize("form", [tuple, list, lambda pair: dict(zip(("en", "de"), pair, strict=True))])
def test_a_list_of_pairs_is_one_corpus_however_a_pair_is_held(tmp_path, form):
    rows = list(map(form, PAIRS))
    inputs = read_corpora(load_recipe(output_dir=tmp_path, **EN_DE), None, rows, None, rows)
    for (corpus,) in inputs.train, inputs.tests:
        assert [(row["source"], row["target"]) for row in corpus.pairs] == PAIRS


def test_an_empty_list_is_refused(tmp_path):
    with pytest.raises(RobustMTError, match="empty"):
        read_corpora(load_recipe(output_dir=tmp_path, **EN_DE), None, [], None, None)
