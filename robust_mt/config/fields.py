"""What a key is declared with: its default and help, the range of its values, and marks for its scope."""

from dataclasses import field
from enum import Enum
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field


def key(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


class Mark(Enum):
    WHOLE_RUN = "one value serves all stages"
    BY_RUN = "the run carries it out, and no trainer is given it"
    FREE = "it cannot change the trained weights, so it may change when a run resumes"
    PUBLIC = "its value is a word that may be published"
    REFUSED = "a run cannot use it"


WHOLE_RUN, BY_RUN, FREE, PUBLIC, REFUSED = Mark


class Displaces(NamedTuple):
    """A new value for a key removes these, which would outrank or change it, from the recipe."""

    names: tuple[str, ...]


def split_commas(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) and "," in value else value


Count = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Several = BeforeValidator(split_commas)
