"""Keeping the libraries' progress bars, and the few warnings that do not apply, out of the terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils import logging as transformers_logging

HARMLESS = (
    # Said of every Flan-T5 and mT5, with advice that would lose the embeddings. Loading has its own warning.
    "so we will NOT tie them",
    # Training keeps no cache.
    "is incompatible with gradient checkpointing",
)


@contextmanager
def quietly(*handled: str) -> Iterator[None]:
    """Hold back Transformers' bars, and its warnings that are harmless or hold one of the `handled` texts."""

    def matters(record: logging.LogRecord) -> bool:
        return not any(words in record.getMessage() for words in (*HARMLESS, *handled))

    handlers = list(transformers_logging.get_logger().handlers)
    for handler in handlers:
        handler.addFilter(matters)
    hook = transformers_logging.set_tqdm_hook(lambda bar, args, keys: bar(*args, **keys | {"disable": True}))
    try:
        yield
    finally:
        transformers_logging.set_tqdm_hook(hook)
        for handler in handlers:
            handler.removeFilter(matters)
