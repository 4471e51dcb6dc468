import pytest
from datasets import Dataset

from robust_mt import RobustMTError
from robust_mt.training import own_targets


@pytest.fixture
def targets_for(tmp_path, monkeypatch):
    """The model shouts, and has nothing to say about a line that starts with a dash."""

    def translate(_, texts, precision):
        return ["" if text.startswith("-") else text.upper() for text in texts]

    monkeypatch.setattr(own_targets, "translate_texts", translate)
    monkeypatch.setattr(own_targets, "LINES_A_PART", 2)
    return lambda *lines: own_targets.with_own_targets(
        Dataset.from_dict({"source": lines}), None, tmp_path, "source-only", "fp32"
    )


def test_lines_translated_as_nothing_are_skipped_and_counted(targets_for, caplog):
    assert targets_for("a", "-", "--", "---", "b")[:] == {"source": ["a", "b"], "target": ["A", "B"]}
    assert "Skipped 3 lines" in caplog.text


def test_a_model_that_translates_everything_as_nothing_is_explained(targets_for):
    with pytest.raises(RobustMTError, match="cannot supply targets"):
        targets_for("-", "--")
