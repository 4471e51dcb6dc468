from types import SimpleNamespace

import pytest
from datasets import Dataset

from robust_mt import RobustMTError
from robust_mt.decoding.engine import Translation
from robust_mt.training import own_targets


@pytest.fixture
def targets_for(tmp_path, monkeypatch):
    """The model shouts, and has nothing to say about a line that starts with a dash."""

    def translate(texts):
        return [
            Translation("" if text.startswith("-") else text.upper(), text == "loop", 1) for text in texts
        ]

    monkeypatch.setattr(own_targets, "Engine", lambda *_, **__: SimpleNamespace(translate=translate))
    monkeypatch.setattr(own_targets, "LINES_A_PART", 3)
    return lambda *lines: own_targets.with_own_targets(
        Dataset.from_dict({"source": lines}), None, tmp_path, "source-only", "fp32"
    )


def test_lines_translated_as_nothing_or_as_a_loop_are_skipped_and_counted(targets_for, caplog):
    assert targets_for("a", "-", "loop", "---", "b")[:] == {"source": ["a", "b"], "target": ["A", "B"]}
    assert "Skipped 3 lines" in caplog.text


def test_a_model_that_translates_everything_as_nothing_is_explained(targets_for):
    with pytest.raises(RobustMTError, match="cannot supply targets"):
        targets_for("-", "--")
