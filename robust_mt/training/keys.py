"""Every recipe key with its type: ours, and the fields of `Seq2SeqTrainingArguments`."""

import ast
import dataclasses
import functools
import operator
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from robust_mt.errors import RobustMTError, unknown
from robust_mt.fields import Count, Positive, Share, Weight
from robust_mt.training.settings import KindSettings, RunSettings, StageSettings

_PLAIN_TYPES = {
    "bool": bool,
    "int": int,
    "float": float,
    "str": str,
    "list": list,
    "dict": dict,
    "None": None,
}

# In much of the world, 1.500 is fifteen hundred.
_MAY_BE_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2}\.\d\d0\s*").fullmatch

_Seed = Annotated[int, Field(ge=0, lt=2**32)]
_Decay = Annotated[float, Field(ge=0, lt=1)]

# Where the annotation is too loose to catch a mistake before training begins, or too strict.
_RANGES = {
    "learning_rate": Weight,
    "gradient_accumulation_steps": Count,
    "per_device_train_batch_size": Count,
    "num_train_epochs": Positive,
    "label_smoothing_factor": Share,
    "weight_decay": Weight,
    "adam_beta1": _Decay,
    "adam_beta2": _Decay,
    "adam_epsilon": Positive,
    "seed": _Seed,
    "data_seed": _Seed | None,
    "save_total_limit": Count | None,
    "dataloader_num_workers": Annotated[int, Field(ge=0)],
    "fsdp": bool | str | None,
    "generation_num_beams": Count | None,
}


def fields_of(*classes: type) -> dict[str, dataclasses.Field]:
    return {field.name: field for cls in classes for field in dataclasses.fields(cls)}


@functools.cache
def transformers_keys() -> dict[str, Any]:
    """Read from the installed source: importing the class takes seconds, too long to wait for a typo."""
    spec = find_spec("transformers")
    assert spec and spec.origin
    keys = {}
    for name in ("training_args.py", "training_args_seq2seq.py"):
        for node in ast.parse(Path(spec.origin).with_name(name).read_bytes()).body:
            if not (isinstance(node, ast.ClassDef) and node.name.endswith("TrainingArguments")):
                continue
            for line in node.body:
                if isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Name):
                    words = re.findall(r"\w+", re.sub(r"\[.*?\]", "", ast.unparse(line.annotation)))
                    types = [_PLAIN_TYPES[word] for word in words if word in _PLAIN_TYPES]
                    keys[line.target.id] = functools.reduce(operator.or_, types[::-1]) if any(types) else Any
    return keys | _RANGES


def stage_keys() -> dict[str, Any]:
    """The keys that may differ from stage to stage."""
    ours = {name: field.type for name, field in fields_of(StageSettings, KindSettings).items()}
    return {**transformers_keys(), **ours}


def run_keys() -> dict[str, Any]:
    return {**transformers_keys(), **{n: f.type for n, f in fields_of(StageSettings, RunSettings).items()}}


def _admits(kind: Any, *types: type) -> bool:
    return kind in types or any(_admits(part, *types) for part in get_args(kind))


def _is_text(kind: Any) -> bool:
    return _admits(kind, str) and not _admits(kind, bool, int, float, dict, Any)


def stays_text(name: str, written: str) -> bool:
    """Whether a recipe's value goes to `checked` as it was written, as a flag's does: `run_name: 1.10`."""
    kind = (run_keys() | stage_keys()).get(name)
    return kind is not None and (_is_text(kind) or _MAY_BE_THOUSANDS(written) is not None)


def checked(name: str, value: Any, keys: dict[str, Any]) -> Any:
    """`value` as the type that its key has. Flags bring text."""
    if name not in keys:
        raise unknown("setting", name, keys)
    if _admits(keys[name], bool):
        # Where text is allowed too, "false" would stay text, and count as true.
        value = {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value
    elif _admits(keys[name], int, float) and not _admits(keys[name], str):
        for number in value if isinstance(value, list) else [value]:
            if isinstance(number, bool):
                raise RobustMTError(f"The setting {name} takes a number, not yes or no.")
            if isinstance(number, str) and _MAY_BE_THOUSANDS(number):
                whole = number.replace(".", "")
                raise RobustMTError(f"The setting {name} is unclear: write {whole} or {float(number):g}.")
    adapter = TypeAdapter(keys[name], config=ConfigDict(coerce_numbers_to_str=True))
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        # Stock YAML loaders read Norwegian's code, and the strategy "no", as false.
        if value is False and error.errors()[0]["type"] == "string_type":
            return "no"
        reason = error.errors()[0]["msg"].replace("Input should", "it should")
        raise RobustMTError(f"The setting {name} cannot be {value!r}: {reason}.") from None
