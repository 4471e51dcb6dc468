from functools import cache
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """`tiny_model("marian")` is the folder of an untrained checkpoint. It is shared: copy it to change it."""

    @cache
    def build(family):
        from tests.tiny import build_tiny

        return build_tiny(family, tmp_path_factory.mktemp("models") / f"tiny-{family}")

    return build


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the corpora in ../shared/data")
    return folder
