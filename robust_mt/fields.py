"""The building blocks of settings classes: a key with its help, and the ranges of values."""

from dataclasses import field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def key(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


def split_commas(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) and "," in value else value


Count = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NoiseSpec = str | dict[str, float]
Several = BeforeValidator(split_commas)
