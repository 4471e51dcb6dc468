import gc

import pytest


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """Every stage collects garbage twice, and would spend most of its time on the libraries' objects."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def no_report(monkeypatch):
    """For tests that are not about the report, which takes longer than their training."""
    monkeypatch.setattr("robust_mt.training.run.write_report", lambda *_: None)


@pytest.fixture(scope="session")
def marian(tiny_model):
    return tiny_model("marian")


@pytest.fixture(scope="session")
def with_dropout(marian, tmp_path_factory):
    """A model whose training depends on the random generator's state."""
    from benchmarks.kill_points import add_dropout

    return add_dropout(marian, tmp_path_factory.mktemp("models") / "with-dropout")
