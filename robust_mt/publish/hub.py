"""Pushing a run's model to the Hugging Face Hub, in one commit."""

import logging
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from typing import Any, TypeVar

from huggingface_hub import (
    CommitOperation,
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    ModelInfo,
    get_token,
)
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import parse_ratelimit_headers, validate_repo_id

from robust_mt.errors import RobustMTError
from robust_mt.publish.run import read_run
from robust_mt.publish.upload import files_to_upload, is_part_of_a_model

logger = logging.getLogger(__name__)

T = TypeVar("T")

LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that can write."
# The Hub counts requests in windows of five minutes. A longer wait is for another limit, such as a daily one.
RETRIES, LONGEST_WAIT = 3, 300


def check_push(repo_id: str, token: str | None = None, *, private: bool = True) -> None:
    """Fail now, and not after hours of training, if a push to `repo_id` cannot work. Creates nothing."""
    token = _credentials(repo_id, token)
    api = HfApi(token=token)
    with _explained(repo_id, token):
        # A mirror that takes uploads need not say who is asking.
        account = _if_found(api.whoami)
        if account and "/" not in repo_id:
            repo_id = f"{account['name']}/{repo_id}"
        if existing := _if_found(lambda: api.model_info(repo_id)):
            _require_visibility(existing, private)
            # The Hub's own answer covers rights that the account does not show, such as a resource group's.
            if _answers(lambda: api.auth_check(repo_id, write=True)):
                return
        if account:
            _require_right_to_write(account, repo_id)


def push_run(run_dir: str | Path, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
    """Upload the model, tokenizer, card, recipe and scores, and return the repository's URL.

    A public repository needs `private=False`. The files of the model that was there are replaced or removed,
    and all others stay. A failed push can be repeated.
    """
    run, token = read_run(run_dir), _credentials(repo_id, token)
    files = files_to_upload(run, repo_id, token)
    api = HfApi(token=token)
    again = f"`robust-mt push {shlex.quote(str(run_dir))} {repo_id}{'' if private else ' --public'}`"
    with _explained(repo_id, token, f" The run is intact: {again} tries again."):
        url = _patiently(lambda: api.create_repo(repo_id, private=private, exist_ok=True))
        if url.repo_id != repo_id:
            # The Hub has put the user's name in front, and the card's snippet needs it.
            files = files_to_upload(run, url.repo_id, token)
        stale = []
        if existing := _if_found(lambda: api.model_info(url.repo_id)):
            _require_visibility(existing, private)
            names = (file.rfilename for file in existing.siblings or [])
            stale = sorted(name for name in names if is_part_of_a_model(name) and name not in files)
        operations: list[CommitOperation] = [
            *map(CommitOperationDelete, stale),
            *(CommitOperationAdd(name, content) for name, content in sorted(files.items())),
        ]
        message = "Upload a model trained with robust-mt"
        _patiently(lambda: api.create_commit(url.repo_id, operations, commit_message=message))
    if stale:
        logger.info("Removed the earlier model's %s. The repository's history keeps them.", ", ".join(stale))
    logger.info(
        "Pushed to %s%s",
        url,
        ", which stays private" if existing and existing.private and not private else "",
    )
    return str(url)


def _require_visibility(repository: ModelInfo, private: bool) -> None:
    if private and not repository.private:
        raise RobustMTError(
            f"{repository.id} exists and is public, so anyone could download this model. "
            "Choose another name, make it private on the Hub, or ask for a public push: "
            "--public for `push`, --hub-private-repo false for `train`."
        )


def _require_right_to_write(account: dict[str, Any], repo_id: str) -> None:
    access = account.get("auth", {}).get("accessToken", {})
    owner = repo_id.partition("/")[0]
    if access.get("role") == "read":
        raise RobustMTError(f"Your Hugging Face token can only read. {LOG_IN}")
    if "fineGrained" in access:
        scopes = access["fineGrained"].get("scoped", [])
        allowed = [
            scope["entity"].get("name", "") for scope in scopes if "repo.write" in scope["permissions"]
        ]
    elif access.get("role") == "write":
        teams = [
            team for team in account.get("orgs", []) if team.get("roleInOrg") not in ("read", "no_access")
        ]
        allowed = [account["name"], *(team["name"] for team in teams)]
    else:
        # Other kinds, such as OAuth's, do not list their rights.
        return
    if not {owner.lower(), repo_id.lower()} & set(map(str.lower, allowed)):
        raise RobustMTError(
            f"Your token cannot write to {repo_id}. It can write to: {', '.join(allowed) or 'nothing'}. "
            f"Correct the name, or use a token with write access to the repositories of {owner}."
        )


def _credentials(repo_id: str, token: str | None) -> str:
    try:
        validate_repo_id(repo_id)
    except HFValidationError:
        raise RobustMTError(
            f"{repo_id!r} is no name for a Hub repository. Use OWNER/NAME, in letters, digits and -_."
        ) from None
    if not (token := (token or get_token() or "").strip()):
        raise RobustMTError(f"Pushing needs a Hugging Face token. {LOG_IN}")
    return token


def _patiently(request: Callable[[], T]) -> T:
    """Wait out a rate limit. The client does so for uploads, but not for the calls around them."""
    for attempt in range(RETRIES):
        try:
            return request()
        except HfHubHTTPError as error:
            wait = _asked_wait(error) or 2 ** (attempt + 1)
            if error.response.status_code != 429 or wait > LONGEST_WAIT:
                raise
            logger.warning("The Hub's rate limit is reached. Trying again in %d seconds.", wait)
            sleep(wait)
    return request()


def _asked_wait(error: HfHubHTTPError) -> int | None:
    headers = error.response.headers
    if (limit := parse_ratelimit_headers(headers)) and not limit.remaining:
        return limit.reset_in_seconds
    return int(after) if (after := headers.get("Retry-After", "")).isdecimal() else None


def _answers(request: Callable[[], object]) -> bool:
    return bool(_if_found(lambda: [request()]))


def _if_found(request: Callable[[], T]) -> T | None:
    try:
        return _patiently(request)
    except HfHubHTTPError as error:
        if error.response.status_code != 404:
            raise
        return None


@contextmanager
def _explained(repo_id: str, token: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except RobustMTError:
        raise
    except Exception as error:
        # The client's errors come from whichever HTTP and storage libraries it uses.
        raise RobustMTError(_explain(error, repo_id).replace(token, "...") + advice) from None


def _explain(error: BaseException, repo_id: str) -> str:
    # The client wraps the failure of a file's upload.
    error = error.__cause__ if isinstance(error.__cause__, HfHubHTTPError) else error
    if isinstance(error, HfHubHTTPError):
        said = f" The Hub says: {error.server_message.rstrip('.')}." if error.server_message else ""
        if error.response.status_code == 401:
            return f"The Hub does not accept your token. {LOG_IN}"
        if error.response.status_code == 403:
            return (
                f"Your token may not write to {repo_id}.{said} "
                "Check the owner's name, the token's rights and the account's storage limit."
            )
        if error.response.status_code == 429:
            wait = f"{seconds:,} seconds" if (seconds := _asked_wait(error)) else "five minutes"
            return f"The Hub's rate limit for your account is reached.{said} Wait {wait}."
    reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return f"The Hub could not be reached, or refused the request: {reason}."
