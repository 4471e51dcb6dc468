"""The data files of a Hub dataset, or of a folder laid out like one.

`datasets` says which files make up a config and a split. Our own readers parse them, because its CSV and
text loaders merge rows at a quote, split lines at CR and turn `NA` and `007` into other things.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import datasets
from huggingface_hub import HfApi, hf_hub_download
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

from robust_mt.corpus.columns import Wanted
from robust_mt.corpus.files import TABLES, read_file
from robust_mt.corpus.formats import file_format
from robust_mt.corpus.rows import Row
from robust_mt.errors import RobustMTError, unknown

TIMEOUT_SECONDS = 10
VALIDATION_NAMES = ("validation", "valid", "dev")


class HubUnreachable(RobustMTError):
    """The Hub did not answer, so it is not known whether the dataset exists."""


def latest_revision(name: str, not_local: str) -> str | None:
    """Ask once, briefly, for the dataset's commit: the name may be only a mistyped path."""
    try:
        return HfApi().dataset_info(name, timeout=TIMEOUT_SECONDS).sha
    except GatedRepoError:
        raise RobustMTError(
            f"{name} is gated: ask for access on the Hub, then run `hf auth login`."
        ) from None
    except (RepositoryNotFoundError, ValueError):
        raise RobustMTError(
            f"{not_local} The Hub has no dataset {name} either (for a private one, run `hf auth login`)."
        ) from None
    except Exception as error:  # The client's transport errors change with its version.
        raise HubUnreachable(
            f"{not_local} The Hugging Face Hub could not be reached to look for a dataset of that name "
            f"({error}). Check the path, or else the network, HF_ENDPOINT and HF_HUB_OFFLINE."
        ) from error


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Report whatever `datasets` or the Hub's client raises, which has no common base, as a message."""
    try:
        yield
    except RobustMTError:
        raise
    except Exception as error:
        raise RobustMTError(f"Cannot load the dataset {name}: {error}") from error


def choose_split(name: str, splits: Iterable[str], asked: str, default: str) -> str:
    """The split that was asked for; else the only one; else the default."""
    names = [str(split) for split in splits]
    if not asked and len(names) == 1:
        return names[0]
    split = asked or default
    for candidate in (split, *(VALIDATION_NAMES if split in VALIDATION_NAMES else ())):
        if candidate in names:
            return candidate
    raise RobustMTError(f"{name}: {unknown('split', split, names)} Name one as {name}:CONFIG:SPLIT.")


def list_splits(name: str, revision: str | None, config: str, wanted: Wanted) -> dict[str, list[str]]:
    """The files of each split. With no config, the one that is named for the two languages is taken."""
    with loading(name):
        configs = datasets.get_dataset_config_names(name, revision=revision)
        if config and config not in configs:
            raise RobustMTError(f"{name}: {unknown('config', config, configs)}")
        if not config and len(configs) > 1:
            config = _choose_config(name, configs, wanted)
        builder = datasets.load_dataset_builder(name, config or None, revision=revision)
    return {str(split): list(files) for split, files in builder.config.data_files.items()}


def check_shards(name: str, files: list[str]) -> None:
    """Plain text files may be the sides of one corpus, which must not be read one after the other."""
    if len(files) > 1 and not all(file_format(file) in TABLES for file in files):
        raise RobustMTError(
            f"{name} holds several files that are not tables. Name the files themselves, as SOURCE,TARGET."
        )


def read_split(
    name: str, revision: str | None, urls: list[str], wanted: Wanted, stream: bool
) -> Iterator[Row]:
    """The rows of files from `list_splits`. Unless it is streamed, each is fetched into the Hub's cache."""
    check_shards(name, urls)
    with loading(name):
        for url in urls:
            file = url.removeprefix(f"hf://datasets/{name}@{revision}/")
            path = url if stream else hf_hub_download(name, file, repo_type="dataset", revision=revision)
            yield from read_file(path, wanted)


def _choose_config(name: str, configs: list[str], wanted: Wanted) -> str:
    pairs = {config: config.split("-") for config in configs if config.count("-") == 1}
    for order in (1, -1):
        if len(found := [c for c, codes in pairs.items() if wanted.is_pair(*codes[::order])]) == 1:
            return found[0]
    if "default" in configs:
        return "default"
    listed = ", ".join(configs[:30]) + (", ..." if len(configs) > 30 else "")
    raise RobustMTError(f"{name} has several configs ({listed}). Name one as {name}:CONFIG.")
