"""A push meets what is on the Hub already: a public repository, an earlier model, rights and rate limits."""

import shutil

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

from robust_mt.cli import main
from robust_mt.errors import RobustMTError
from robust_mt.models import load_translator
from robust_mt.models.adapters import add_lora
from robust_mt.publish import check_push, push_run, write_model_card
from tests.models.helpers import toy_batch, train_a_step
from tests.runs import make_trainer, run


@pytest.fixture
def adapted(hub, tiny_model):
    """A trained adapter on a base that is on the Hub."""
    hub.private["maker/base"] = False
    hub.files["maker/base"] = {path.name: path.read_bytes() for path in tiny_model("nllb").iterdir()}
    translator = load_translator("maker/base", "en", "de")
    translator.model = add_lora(translator.model, rank=2, alpha=4, dropout=0.0)
    train_a_step(translator.model, toy_batch(translator.codec))
    return translator


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr("robust_mt.publish.hub.sleep", waited.append)
    return waited


@pytest.mark.parametrize("name", ["me/robust", "robust"])
def test_a_public_repository_gets_nothing_unless_that_was_asked_for(name, make_run, hub, capsys):
    hub.private["me/robust"] = False
    with pytest.raises(RobustMTError, match="me/robust exists and is public"):
        check_push(name)
    folder = str(make_run())
    assert main(["push", folder, name]) == 1
    assert "--public" in capsys.readouterr().err and not hub.commits and not hub.blobs
    check_push(name, private=False)
    assert main(["push", folder, name, "--public"]) == 0 and len(hub.commits) == 1


def test_training_for_a_public_repository_is_refused_before_it_begins(hub, tiny_model, tmp_path):
    hub.private["me/robust"] = False
    for train in run, make_trainer:
        with pytest.raises(RobustMTError, match="--hub-private-repo false"):
            train(tiny_model("marian"), tmp_path / "run", push_to_hub=True, hub_model_id="me/robust")
        assert not (tmp_path / "run").exists()


def test_a_push_whose_repository_cannot_be_seen_sends_nothing(make_run, hub):
    hub.private["me/robust"], hub.failures["/api/models/me/robust"] = False, 400
    with pytest.raises(RobustMTError, match="refused the request"):
        push_run(make_run(), "me/robust")
    assert not hub.blobs


def test_a_push_replaces_the_earlier_model_and_keeps_other_files(adapted, make_run, hub):
    mine = {".gitattributes": b"", "LICENSE": b"x", "notes.json": b"{}", "onnx/config.json": b"{}"}
    shards = {"model-00001-of-00002.safetensors": b"old", "model.safetensors.index.json": b"{}"}
    hub.private["me/robust"], hub.files["me/robust"] = True, mine | shards
    for pushes, model in enumerate([{"family": "marian"}, {"translator": adapted}, {"family": "t5"}], 1):
        push_run(folder := make_run(**model), "me/robust")
        assert len(hub.commits) == pushes
        assert hub.files["me/robust"] == mine | hub.commits[-1][1]
        shutil.rmtree(folder)


def test_a_pushed_adapter_loads_by_its_name(adapted, make_run):
    push_run(make_run(translator=adapted), "me/robust")
    loaded, batch = load_translator("me/robust"), toy_batch(adapted.codec)
    assert (loaded.name, loaded.codec.direction) == ("me/robust", adapted.codec.direction)
    for model in loaded.model, AutoModelForSeq2SeqLM.from_pretrained("me/robust"):
        torch.testing.assert_close(model(**batch).logits, adapted.model(**batch).logits, rtol=0, atol=1e-4)


def test_an_adapter_does_not_replace_its_own_base(adapted, make_run, hub):
    with pytest.raises(RobustMTError, match="would replace it"):
        push_run(make_run(translator=adapted), "maker/base", private=False)
    assert not hub.commits


@pytest.mark.parametrize(
    ("scopes", "allowed"),
    [
        ({}, []),
        ({"me": ["repo.content.read"], "team": ["discussion.write"]}, []),
        ({"me": ["repo.content.read", "repo.write"]}, ["me/new", "new"]),
        ({"me": ["repo.content.read"], "team": ["repo.write"]}, ["Team/new"]),
        ({"me/other": ["repo.write"]}, []),
    ],
)
def test_a_fine_grained_token_needs_the_right_to_write_there(scopes, allowed, hub):
    hub.role, hub.scopes = "fineGrained", scopes
    for name in "me/new", "new", "Team/new":
        if name in allowed:
            check_push(name)
        else:
            with pytest.raises(RobustMTError, match="cannot write to"):
                check_push(name)
    assert not hub.private


def test_the_hub_is_asked_about_a_repository_that_exists(hub):
    hub.private |= {"team/theirs": True, "club/shared": True}
    hub.read_only.add("team/theirs")
    check_push("club/shared")
    with pytest.raises(RobustMTError, match=r"may not write to team/theirs. The Hub says: not yours"):
        check_push("team/theirs")
    with pytest.raises(RobustMTError, match="cannot write to club/new"):
        check_push("club/new")


@pytest.mark.parametrize("step", ["/repos/create", "/validate-yaml", "/preupload/", "/blobs/", "/commit/"])
def test_a_refusal_is_told_as_one_and_not_repeated(step, make_run, hub, waits):
    hub.failures[step] = 403
    with pytest.raises(RobustMTError, match="may not write to me/robust"):
        push_run(make_run(), "me/robust")
    assert not waits


@pytest.mark.parametrize(
    ("headers", "expected"),
    [({"RateLimit": '"api";r=0;t=41'}, [41, 41]), ({"Retry-After": "7"}, [7, 7]), ({}, [2, 4])],
)
def test_a_rate_limit_is_waited_out_for_as_long_as_the_hub_says(headers, expected, make_run, hub, waits):
    hub.limited, hub.limit_headers = {"whoami": 2, "/repos/create": 2, "/commit/": 2}, headers
    check_push("me/robust")
    push_run(make_run(), "me/robust")
    assert waits == expected * 3
    assert list(hub.files["me/robust"]) == list(hub.commits[0][1]) and len(hub.commits) == 1
    assert hub.files["me/robust"]["model.safetensors"]


@pytest.mark.parametrize(("seconds", "retries"), [(60, 3), (7200, 0)])
def test_the_waiting_is_bounded(seconds, retries, make_run, hub, waits):
    hub.limited, hub.limit_headers = {"/commit/": 99}, {"Retry-After": seconds}
    with pytest.raises(RobustMTError, match=f"rate limit.*Wait {seconds:,} seconds. The run is intact"):
        push_run(make_run(), "me/robust")
    assert waits == [seconds] * retries


def test_a_licence_is_not_lost_when_its_source_cannot_be_read(make_run, hub, tmp_path):
    card = write_model_card(folder := make_run())
    shutil.rmtree(tmp_path / "cache")
    hub.failures["README"] = 403
    write_model_card(folder)
    assert "license: cc-by-4.0" in card.read_text()
