import pytest
from datasets import Dataset

from robust_mt import RobustMTError, load_translator
from robust_mt.pipeline import self_distillation
from tests.decoding.scripted import script


@pytest.fixture
def targets_for(tiny_model, tmp_path, monkeypatch):
    """The model says nothing of a cat, and loops on a dog, though it stops before the length limit."""

    def model(text):
        if "cat" in text.lower():
            return ""
        return "der hund " * 6 if "dog" in text.lower() else text[::-1]

    script(monkeypatch, model)
    monkeypatch.setattr(self_distillation, "LINES_A_PART", 3)
    teacher = self_distillation.Teacher(load_translator(tiny_model("marian")), tmp_path, "fp32")
    return lambda *lines: teacher.with_targets(Dataset.from_dict({"source": lines}), "source-only")[:]


def test_empty_and_looping_translations_are_left_out_even_if_they_are_most(targets_for, caplog):
    caplog.set_level("INFO")
    pairs = targets_for("red", "cat", "dog", "old dog", "the dog", "tree")
    assert pairs == {"source": ["red", "tree"], "target": ["der", "eert"]}
    assert "Left out 4 lines" in caplog.text


def test_a_model_that_can_translate_nothing_is_explained(targets_for):
    with pytest.raises(RobustMTError, match="cannot supply targets"):
        targets_for("cat", "dog")
