import json
from threading import Thread

import pytest
import yaml
from huggingface_hub import constants, get_session, hf_api

from robust_mt.models import load_translator
from tests.publish.stand_in import TOKEN, Hub


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The stand-in, with the client pointed at it, a token for it and an empty cache."""
    server = Hub()
    server.cards["maker/base"] = b"---\nlicense: cc-by-4.0\n---\n"
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    settings = {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_TOKEN_PATH": str(tmp_path / "no-token"),
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_OFFLINE": False,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
    # These two clients read the endpoint once, when they are made.
    monkeypatch.setattr(hf_api.api, "endpoint", server.url)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)
    strays = []

    def stay_here(request):
        if not str(request.url).startswith(f"{server.url}/"):
            strays.append(request.url)
            raise RuntimeError(f"{request.url} is not the stand-in")

    hooks = get_session().event_hooks
    monkeypatch.setitem(hooks, "request", [stay_here, *hooks["request"]])
    yield server
    server.shutdown()
    server.server_close()
    assert not strays


@pytest.fixture
def make_run(tiny_model, tmp_path, hub):
    """A finished run's folder, in which everything that must stay at home has `secret` in it."""

    def make(family="marian", translator=None, summary=None, tests=("secret.tsv",), **settings):
        folder = tmp_path / "secret-run"
        (translator or load_translator(tiny_model(family), "en", "de")).save(folder / "model", merge=False)
        recipe = {
            "model": "maker/base",
            "train": ["/home/secret/train.tsv", "secret"],
            "test": list(tests),
            "output_dir": str(folder),
            "run_name": "secret",
            "hub_token": "hf_secret_token",
            "learning_rate": 3e-5,
            "objective": "ce(noised) + alpha * kl(noised, clean)",
            "noise": "paper",
        }
        scores = [
            {"model": model, "test": test, "noise": noise, "ratio": ratio, "bleu": bleu, "chrf": bleu + 30}
            | {"worst": "a secret sentence"}
            for test in tests
            for model, noise, ratio, bleu in [
                ("original", "none", 0, 30.0),
                ("original", "paper", 0.1, 20.0),
                ("original", "secret-profile", 0.2, 10.0),
                ("robust", "none", 0, 29.5),
                ("robust", "paper", 0.1, 24.0),
                ("robust", "secret-profile", 0.2, 11.0),
            ]
        ]
        record = {"base_model": "maker/base", "target_tokens": 12000, "outcome": "secret", "stages": [{}]}
        (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe | settings))
        (folder / "report.json").write_text(json.dumps({"scores": scores, "examples": ["a secret sentence"]}))
        (folder / "summary.json").write_text(json.dumps(record | (summary or {})))
        return folder

    return make
