"""A saved state as strict JSON, and back.

JSON has no arrays with a shape, and no infinite numbers. So an array is written as
``{"dtype": ..., "shape": [...], "values": [...]}``, with its values flat, and a number that is not finite
as ``{"float": "inf"}``. Reading builds only dicts, lists, numbers, text and arrays.
"""

import math

import numpy as np

from .._typing import Array

# Each is several times what a joint model of 256 features needs, which is the largest that can be fitted.
MAX_ARRAY_VALUES = 50_000_000
MAX_ITEMS = 5_000_000  # In lists and dicts, outside arrays
MAX_CONTAINERS = 200_000
MAX_NESTING = 64

_ARRAY_KEYS = {"dtype", "shape", "values"}
_DTYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}
_ELEMENTS: dict[str, set[type]] = {"float64": {float, int}, "int64": {int}, "bool": {bool}}
_NOT_FINITE = ("inf", "-inf", "nan")


def to_json(value: object) -> object:
    """The value in JSON's types. Raises a ``TypeError`` for anything that is not plain data."""
    if isinstance(value, np.ndarray) and value.dtype.kind in _DTYPES:
        values = value.ravel().tolist()
        if not np.isfinite(value).all():
            values = list(map(to_json, values))
        return {"dtype": _DTYPES[value.dtype.kind], "shape": list(value.shape), "values": values}
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return list(map(to_json, value))
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    raise TypeError(
        f"to_dict cannot write {value!r}: JSON holds built-in activations, and levels that are text, numbers "
        "or booleans. Save this distribution with joblib."
    )


class JsonReader:
    """Undoes `to_json` for one document, whose size it counts as it goes."""

    def __init__(self) -> None:
        self._containers = 0
        self._items = 0
        self._array_values = 0

    def read(self, value: object, nesting: int = 0) -> object:
        if isinstance(value, int) and abs(value) >= 2**64:  # Other programs write large floats so.
            return float(value)
        if value is None or isinstance(value, str | int | float):
            return value
        if not isinstance(value, list | tuple | dict):
            raise ValueError(f"it holds a {type(value).__name__}, which is no type of JSON")
        self._containers += 1
        self._items += len(value)
        if self._containers > MAX_CONTAINERS or self._items > MAX_ITEMS:
            raise ValueError(f"it has over {MAX_CONTAINERS:,} lists and dicts, or over {MAX_ITEMS:,} items")
        if nesting > MAX_NESTING:
            raise ValueError(f"it has over {MAX_NESTING} levels of nesting")
        if not isinstance(value, dict):
            return [self.read(item, nesting + 1) for item in value]
        if value.keys() == {"float"}:
            return _read_float(value)
        if value.keys() == _ARRAY_KEYS:
            return self._read_array(**value)
        return {key: self.read(item, nesting + 1) for key, item in value.items()}

    def _read_array(self, dtype: object, shape: object, values: object) -> Array:
        if not (isinstance(dtype, str) and dtype in _ELEMENTS):
            raise ValueError(f"an array's dtype must be one of {', '.join(_ELEMENTS)}")
        if not (
            isinstance(shape, list) and len(shape) <= 8 and all(type(n) is int and n >= 0 for n in shape)
        ):
            raise ValueError("an array's shape must be a short list of whole numbers")
        # An empty array counts too, as its other lengths can still decide the size of a result.
        self._array_values += math.prod(max(length, 1) for length in shape)
        if self._array_values > MAX_ARRAY_VALUES:
            raise ValueError(f"its arrays hold over {MAX_ARRAY_VALUES:,} values")
        if not (isinstance(values, list) and len(values) == math.prod(shape)):
            raise ValueError(f"an array of shape {shape} must list {math.prod(shape)} values")
        values = [_read_float(value) if isinstance(value, dict) else value for value in values]
        if not set(map(type, values)) <= _ELEMENTS[dtype]:
            raise ValueError(f"an array of {dtype} holds values of another type")
        return np.array(values, dtype).reshape(shape)


def _read_float(value: dict[object, object]) -> float:
    word = value.get("float")
    if not (isinstance(word, str) and word in _NOT_FINITE):
        raise ValueError(f'a "float" must be one of {", ".join(_NOT_FINITE)}')
    return float(word)
