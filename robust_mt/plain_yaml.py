"""YAML as people mean it. In YAML 1.1, `0500` is 320, `1:30` is 90, `1e-4` is text and `no` is never text."""

import re
from collections import Counter
from collections.abc import Callable
from typing import IO, Any

import yaml

from robust_mt.errors import RobustMTError

TAG = "tag:yaml.org,2002:"
# Whether the value of a key is to stay as it was written, given both as text.
StaysText = Callable[[str, str], bool]


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [(tag, form) for tag, form in resolvers if tag.removeprefix(TAG) in ("null", "bool", "merge")]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    stays_text: StaysText

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        # Of a key given twice, YAML would silently keep the last.
        names = Counter(key_name(name.value) for name, _ in node.value if isinstance(name, yaml.ScalarNode))
        if twice := [name for name, count in names.items() if count > 1]:
            raise RobustMTError(f"{self.name} sets {twice[0]} twice. Keep one of them.")
        for name, value in node.value:
            for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                plain = isinstance(item, yaml.ScalarNode) and item.tag.removeprefix(TAG) in (
                    "int",
                    "float",
                    "bool",
                )
                if plain and self.stays_text(key_name(name.value), item.value):
                    item.tag = f"{TAG}str"
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(f"{TAG}int", re.compile(r"[-+]?[0-9]+(?:_[0-9]+)*$"), list("-+0123456789"))
_Loader.add_implicit_resolver(
    f"{TAG}float",
    re.compile(r"[-+]?(?:(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|\.inf)$"),
    list("-+.0123456789"),
)
_Loader.add_constructor(f"{TAG}int", lambda _, node: int(node.value))


def key_name(name: object) -> str:
    """`Max-Tokens` is `max_tokens`."""
    return str(name).strip().lower().replace("-", "_")


def load_yaml(source: str | IO[bytes], stays_text: StaysText = lambda key, value: False) -> Any:
    """Plain data, in which numbers are decimal and there are no dates. Raises `yaml.YAMLError`."""
    loader = _Loader(source)
    loader.stays_text = stays_text
    try:
        return loader.get_single_data()
    except ValueError as error:
        raise yaml.YAMLError(str(error)) from None
    finally:
        loader.dispose()
