"""Writing a matrix of floats as a table of the library, names and dtypes that its codecs were read from.

narwhals has one dtype where a library may have several, so each library is given its own name for it. A
library is imported only to write one of its own tables.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .._typing import Array
from .codecs import ARROW_IN_PANDAS, Codec
from .columns import as_objects
from .times import DATE_RANGE, longest

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

Frame: TypeAlias = "Array | pd.DataFrame | pl.DataFrame | pa.Table"


def write_table(X: Array, codecs: Sequence[Codec]) -> Frame:
    """The rows of X as users hold them, with NaN as a missing cell. Only what a dtype needs is rounded."""
    columns = [to_cells(x, codec) for x, codec in zip(X.T, codecs, strict=True)]
    return write_cells(columns, np.isnan(X), codecs)


def write_cells(columns: Sequence[Array], missing: Array, codecs: Sequence[Codec]) -> Frame:
    """`write_table` for the results of `to_cells`, and the mask of the missing ones."""
    parts = list(zip(columns, missing.T, codecs, strict=True))
    labels = [codec.label if codec.name is None else codec.name for codec in codecs]
    library = codecs[0].library
    if library == "pandas":
        import pandas as pd

        frame = pd.concat([_pandas_column(*part) for part in parts], axis=1)
        return frame.set_axis(pd.Index(labels), axis=1)
    if library == "polars":
        import polars as pl

        return pl.DataFrame([_polars_column(*part) for part in parts], schema=list(map(str, labels)))
    if library == "pyarrow":
        import pyarrow as pa

        return pa.table([_arrow_column(*part) for part in parts], names=labels)
    dtypes = [np.dtype(codec.dtype) for codec in codecs]
    if any(dtype.kind in "OUST" for dtype in dtypes):
        return np.stack([as_objects(cells) for cells in columns], axis=1)
    table = np.stack(columns, axis=1)
    if missing.any() and dtypes[0].kind in "iub":
        return np.where(missing, np.nan, table.astype(float))
    return table.astype(np.result_type(*dtypes))


def write_array(X: Array, codecs: Sequence[Codec]) -> Array:
    """The rows of X as an array: of floats where all features hold numbers, and otherwise of objects."""
    if all(codec.kind == "number" for codec in codecs):
        return X
    numeric = all(c.kind == "number" or (c.levels and all(map(_is_number, c.levels))) for c in codecs)
    columns = [as_objects(np.asarray(codec.decode(x))) for x, codec in zip(X.T, codecs, strict=True)]
    return np.stack(columns, axis=1).astype(float if numeric else object)


def record(X: Array, codecs: Sequence[Codec]) -> Array:
    """The rows, with each column rounded as it was written."""
    return np.array([codec.record(x) for x, codec in zip(X.T, codecs, strict=True)]).T


def _is_number(level: object) -> bool:
    return isinstance(level, int | float) and not isinstance(level, bool)


def to_cells(x: Array, codec: Codec) -> Array:
    """A column in NumPy's nearest dtype, within the range of the codec's. Missing whole numbers are 0."""
    if codec.kind == "levels":
        return codec.decode(x)
    if codec.kind != "number":
        reach = longest("ns" if re.search(r"\bns\b", codec.dtype) else "us")
        low, high = DATE_RANGE if codec.kind == "datetime" else (-reach, reach)
        return codec.to_times(x.clip(max(low, -reach), min(high, reach)))
    if whole := re.match(r"u?int(8|16|32|64)", codec.dtype.lower()):
        limits = np.iinfo(whole.group())
        # The largest 64-bit integers round up as floats, and would then overflow.
        highest = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
        return np.rint(np.nan_to_num(x)).clip(limits.min, highest).astype(limits.dtype)
    return x


def _pandas_column(cells: Array, missing: Array, codec: Codec) -> "pd.Series":
    import pandas as pd

    if codec.dtype.endswith(ARROW_IN_PANDAS):
        arrow = _arrow_column(cells, missing, codec._replace(dtype=codec.dtype.removesuffix(ARROW_IN_PANDAS)))
        return pd.Series(pd.arrays.ArrowExtensionArray(arrow))
    if codec.dtype == "category":
        return pd.Series(pd.Categorical(cells, list(codec.categories), codec.ordered))
    column = pd.Series(cells, dtype=cells.dtype)
    if codec.time_zone is not None:
        column = column.dt.tz_localize("UTC").dt.tz_convert(codec.time_zone)
        if unit := re.match(r"datetime64\[(\w+)", codec.dtype):
            return column.dt.as_unit(unit.group(1))
    elif codec.kind == "datetime" and codec.dtype == "object" and codec.tick == "D":
        return column.dt.date
    if cells.dtype.kind in "iu" and missing.any():
        return column.astype(codec.dtype).mask(missing)
    return column.astype(codec.dtype)


def _polars_column(cells: Array, missing: Array, codec: Codec) -> "pl.Series":
    import polars as pl

    column = pl.Series(cells.tolist() if codec.kind == "levels" else cells)
    column = column.scatter(np.flatnonzero(missing), None) if codec.kind == "number" else column
    name = codec.dtype.partition("(")[0]
    if name == "Enum":
        return column.cast(pl.Enum([str(category) for category in codec.categories]))
    if name == "Decimal":
        return column.cast(pl.Decimal(*map(int, re.findall(r"\d+", codec.dtype))))
    if unit := re.search(r"time_unit='(\w+)'", codec.dtype):
        column = column.cast(getattr(pl, name)(unit.group(1)))
        if codec.time_zone is None:
            return column
        return column.dt.replace_time_zone("UTC").dt.convert_time_zone(codec.time_zone)
    return column.cast(getattr(pl, name))


def _arrow_column(cells: Array, missing: Array, codec: Codec) -> "pa.Array":
    import pyarrow as pa

    column = pa.array(cells, mask=missing)
    if parts := re.fullmatch(r"dictionary<values=(.+), indices=(\w+), ordered=(\d)>", codec.dtype):
        values, indices, ordered = parts.groups()
        dtype = pa.dictionary(pa.type_for_alias(indices), pa.type_for_alias(values), ordered == "1")
        return column.cast(dtype.value_type).dictionary_encode().cast(dtype)
    if parts := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", codec.dtype):
        return column.cast(pa.timestamp(*parts.groups()), safe=False)
    if parts := re.fullmatch(r"decimal(32|64|128|256)\((\d+), (\d+)\)", codec.dtype):
        bits, precision, scale = parts.groups()
        return column.cast(getattr(pa, f"decimal{bits}")(int(precision), int(scale)), safe=False)
    return column.cast(pa.type_for_alias(codec.dtype), safe=False)
