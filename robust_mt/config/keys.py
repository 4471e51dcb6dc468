"""Every recipe key, read from its declaration. Flags, checks, publishing and the reference come from here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from robust_mt.config.fields import BY_RUN, FREE, WHOLE_RUN, Mark
from robust_mt.config.settings import KindSettings, RunSettings, StageSettings
from robust_mt.config.stock import FREE_FAMILIES, STOCK, StockSettings
from robust_mt.errors import RobustMTError, unknown

# In much of the world, 1.500 is fifteen hundred.
_MAY_BE_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2}\.\d\d0\s*").fullmatch


def _parts(kind: Any) -> Iterator[Any]:
    """A type, and all that it is made of."""
    yield kind
    yield get_origin(kind)
    for part in get_args(kind):
        yield from _parts(part)


@dataclass(frozen=True)
class Key:
    name: str
    type: Any
    home: type = StockSettings
    default: Any = STOCK
    help: str = ""

    @property
    def parts(self) -> list[Any]:
        by_home = {RunSettings: [WHOLE_RUN, BY_RUN], KindSettings: [BY_RUN]}
        return [*_parts(self.type), *by_home.get(self.home, [])]

    def has(self, *wanted: Mark | Any) -> bool:
        """Whether the declaration holds one of these marks or types."""
        return any(part is each for part in self.parts for each in wanted)

    @property
    def choices(self) -> list[str]:
        return [word for part in self.parts if get_origin(part) is Literal for word in get_args(part)]

    def checked(self, value: Any) -> Any:
        """`value` as this key's type. Flags bring text."""
        if self.has(bool) and isinstance(value, str):
            # Where text is allowed too, "false" would stay text, and count as true.
            value = {"true": True, "false": False}.get(value.lower(), value)
        elif self.has(int, float) and not self.has(str, bool):
            for number in value if isinstance(value, list) else [value]:
                if isinstance(number, bool):
                    raise RobustMTError(f"The setting {self.name} takes a number, not yes or no.")
                if isinstance(number, str) and _MAY_BE_THOUSANDS(number):
                    options = f"{number.replace('.', '')} or {float(number):g}"
                    raise RobustMTError(f"The setting {self.name} is unclear: write {options}.")
        elif value is False and self.has(str, Literal) and not self.has(bool):
            # Stock YAML loaders read Norwegian's code, and the strategy "no", as false.
            value = "no"
        try:
            return TypeAdapter(self.type, config=ConfigDict(coerce_numbers_to_str=True)).validate_python(
                value
            )
        except ValidationError as error:
            reason = error.errors()[0]["msg"].replace("Input should", "it should")
            raise RobustMTError(f"The setting {self.name} cannot be {value!r}: {reason}.") from None


DECLARED = {
    field.name: Key(field.name, field.type, home, field.default, field.metadata.get("help", ""))
    for home in (RunSettings, StageSettings, KindSettings, StockSettings)
    for field in fields(home)
}


@cache
def all_keys() -> dict[str, Key]:
    """With the undeclared fields of `Seq2SeqTrainingArguments`, as far as YAML can give their types."""
    from transformers import Seq2SeqTrainingArguments

    keys, hints = {}, get_type_hints(Seq2SeqTrainingArguments)
    for name in (field.name for field in fields(Seq2SeqTrainingArguments) if field.init):
        options = [get_origin(hint) or hint for hint in (hints[name], *get_args(hints[name]))]
        plain = [kind for kind in (bool, int, float, str, list, dict, type(None)) if kind in options]
        kind = reduce(or_, plain) if set(plain) - {type(None)} else Any
        keys[name] = Key(name, Annotated[kind, FREE] if name.startswith(FREE_FAMILIES) else kind)
    return keys | DECLARED


def find_key(name: str) -> Key:
    if key := DECLARED.get(name) or all_keys().get(name):
        return key
    raise unknown("setting", name, all_keys())


def stays_text(name: str, written: str) -> bool:
    """Whether a recipe's value is to be checked as it was written, as a flag's is: `run_name: 1.10`."""
    if not (key := DECLARED.get(name) or all_keys().get(name)):
        return False
    return bool(_MAY_BE_THOUSANDS(written)) or not key.has(bool, int, float, dict, Any)
