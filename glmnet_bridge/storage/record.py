"""What the parts of a model file share.

Records are the stored format. They are kept apart from the classes that they describe, so that those can
change while old files still load. `of` makes a record from an object, and `build` the object from it.
"""

import base64
import math
import zlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.data.design import MOST_CELLS

Label = StrictBool | StrictInt | StrictFloat | StrictStr
Count = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
#: JSON has no NaN, so a score that could not be computed is null.
Scores = list[float | None]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class Codes(Record):
    """Small whole numbers, such as each row's fold: little-endian, compressed by zlib, in base 64."""

    shape: list[Count]
    bytes_each: Literal[1, 2, 4]
    packed: str

    @classmethod
    def of(cls, values: Any) -> Self:
        size: Any = np.min_scalar_type(int(values.max(initial=0))).itemsize
        packed = base64.b64encode(zlib.compress(values.astype(f"<u{size}").tobytes(), 1)).decode()
        return cls(shape=list(values.shape), bytes_each=size, packed=packed)

    def build(self) -> Ints:
        count = math.prod(self.shape)
        require(count <= MOST_CELLS, "an array is too large")
        raw = zlib.decompressobj().decompress(base64.b64decode(self.packed), count * self.bytes_each + 1)
        return np.frombuffer(raw, f"<u{self.bytes_each}").reshape(self.shape).astype(np.intp)


def scores(values: Floats) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def if_known(value: float) -> float | None:
    """A model that was read from R may not know its alpha."""
    return None if math.isnan(value) else value


def floats(values: Any, *shape: int) -> Floats:
    array = np.array(values, dtype=np.float64)
    require(array.shape == shape, f"an array has shape {array.shape} in place of {shape}")
    return array


def require_distinct(items: Sequence[Any], what: str) -> None:
    require(len(set(items)) == len(items), f"{what} repeat")


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
