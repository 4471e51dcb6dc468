import gc
import os
from functools import cache
from pathlib import Path

import pytest

pytest_plugins = ["tests.taught"]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(
    params=[pytest.param("cpu", marks=pytest.mark.cpu), pytest.param("cuda", marks=pytest.mark.gpu)]
)
def device(request):
    return request.param


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """`tiny_model("marian")` is the folder of an untrained checkpoint. It is shared: copy it to change it."""

    @cache
    def build(family):
        from tests.tiny import build_tiny

        return build_tiny(family, tmp_path_factory.mktemp("models") / f"tiny-{family}")

    return build


@pytest.fixture(scope="session")
def corpora():
    if not (folder := os.environ.get("ROBUST_MT_DATA")):
        pytest.skip("needs ROBUST_MT_DATA: a folder with the corpora of docs/results.md")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def own_datasets_cache(tmp_path_factory):
    """The tests leave nothing in the user's cache, and find nothing there."""
    import datasets

    folder = tmp_path_factory.mktemp("datasets-cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets.config, "HF_DATASETS_CACHE", folder)
        patch.setenv("HF_DATASETS_CACHE", str(folder))
        yield


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """Every stage collects garbage twice, and would spend most of its time on the libraries' objects."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def no_report(monkeypatch):
    """For tests that are not about the report, which takes longer than their training."""
    monkeypatch.setattr("robust_mt.pipeline.run.write_report", lambda *_: None)


@pytest.fixture(scope="session")
def marian(tiny_model):
    return tiny_model("marian")


@pytest.fixture(scope="session")
def with_dropout(marian, tmp_path_factory):
    """A model whose training depends on the random generator's state."""
    from benchmarks.kill_points import add_dropout

    return add_dropout(marian, tmp_path_factory.mktemp("models") / "with-dropout")


@pytest.fixture
def registries_restored():
    from robust_mt.losses.state_terms import STATE_TERMS
    from robust_mt.noise.operations import OPERATIONS

    before = [(registry, dict(registry)) for registry in (STATE_TERMS, OPERATIONS)]
    yield
    for registry, entries in before:
        registry.clear()
        registry.update(entries)
