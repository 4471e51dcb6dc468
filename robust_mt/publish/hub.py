"""Pushing a run's model to the Hugging Face Hub, in one commit."""

import logging
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id

from robust_mt.errors import RobustMTError
from robust_mt.publish.run import read_run
from robust_mt.publish.upload import files_to_upload

logger = logging.getLogger(__name__)

LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that can write."


def check_push(repo_id: str, token: str | None = None) -> None:
    """Fail now, and not after hours of training, if a push to `repo_id` cannot work. Creates nothing."""
    token = _credentials(repo_id, token)
    try:
        account = HfApi().whoami(token)
    except Exception as error:
        # A mirror that takes uploads need not say who is asking.
        if _status(error) == 404:
            return
        raise RobustMTError(_explain(error, repo_id, token)) from None
    role = account.get("auth", {}).get("accessToken", {}).get("role")
    if role == "read":
        raise RobustMTError(f"Your Hugging Face token can only read. {LOG_IN}")
    owner = repo_id.rpartition("/")[0]
    owners = [account["name"], *(organisation["name"] for organisation in account.get("orgs", []))]
    # A fine-grained token may not be allowed to list its user's organisations.
    if owner and role == "write" and owner.lower() not in map(str.lower, owners):
        raise RobustMTError(f"Your token cannot write to {owner}. It can write to: {', '.join(owners)}.")


def push_run(run_dir: str | Path, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
    """Upload the model, tokenizer, card, recipe and scores, and return the repository's URL.

    `private` applies to a new repository: an old one keeps its visibility. A failed push can be repeated.
    """
    run, token = read_run(run_dir), _credentials(repo_id, token)
    files = files_to_upload(run, repo_id, token)
    api = HfApi(token=token)
    try:
        url = api.create_repo(repo_id, private=private, exist_ok=True)
        if url.repo_id != repo_id:
            # The Hub has put the user's name in front, and the card's snippet needs it.
            files = files_to_upload(run, url.repo_id, token)
        operations = [CommitOperationAdd(name, content) for name, content in sorted(files.items())]
        api.create_commit(url.repo_id, operations, commit_message="Upload a model trained with robust-mt")
    except Exception as error:
        # The client's errors come from whichever HTTP and storage libraries its version uses.
        raise RobustMTError(
            f"{_explain(error, repo_id, token)} The run is intact: "
            f"`robust-mt push {run_dir} {repo_id}{'' if private else ' --public'}` tries again."
        ) from None
    logger.info("Pushed to %s", url)
    return str(url)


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


def _status(error: Exception) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def _explain(error: Exception, repo_id: str, token: str) -> str:
    if _status(error) == 401:
        return f"The Hub does not accept your token. {LOG_IN}"
    if _status(error) == 403:
        return f"Your token may not write to {repo_id}. Check the owner's name and the token's rights."
    reason = " ".join(str(error).replace(token, "...").split()).rstrip(".") or type(error).__name__
    return f"The Hub could not be reached, or refused the request: {reason}."
