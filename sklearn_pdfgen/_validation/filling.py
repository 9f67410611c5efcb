"""Filling the missing cells of a table, while the others stay exactly as they were given."""

from collections.abc import Sequence
from typing import cast

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from narwhals.typing import IntoDataFrame

from .._typing import Array
from .codecs import UNSEEN, Codec
from .columns import read_values
from .frames import select_columns
from .writing import Frame, to_cells, write_cells

_FLOATS = {"numpy": "float64", "pandas": "float64", "polars": "Float64", "pyarrow": "double"}


def fill_table(X: object, filled: Array, codecs: Sequence[Codec], library: str = "default") -> Frame:
    """X as a table like that of training, with its gaps taken from the encoded rows `filled`.

    A `library` of "pandas" or "polars" converts it, which `set_output` cannot do from every library.
    """
    parts = map(_fill_column, select_columns(X, codecs), filled.T, codecs)
    columns, storage = zip(*parts, strict=True)
    table = write_cells(columns, np.zeros(filled.shape, bool), storage)
    if library in ("pandas", "polars") and codecs[0].library not in ("numpy", library):
        frame = nw.from_native(cast(IntoDataFrame, table), eager_only=True)
        table = frame.to_pandas() if library == "pandas" else frame.to_polars()
    return table.set_axis(X.index) if is_pandas_dataframe(X) and is_pandas_dataframe(table) else table


def _fill_column(given: object, x: Array, codec: Codec) -> tuple[Array, Codec]:
    """The cells, and a codec that can store them.

    The floats x have lost the labels of new levels and the nanoseconds of dates, so those come from `given`.
    """
    if codec.kind == "number":
        return x, codec._replace(dtype=_FLOATS[codec.library])
    cells = to_cells(codec.record(x), codec)
    values = read_values(given, as_labels=codec.kind == "levels")
    if codec.kind == "levels":
        new = x == UNSEEN
        cells[new] = values.cells[new]
        return cells, codec._replace(categories=tuple(dict.fromkeys([*codec.categories, *cells[new]])))
    same_clock = (values.time_zone is None) == (codec.time_zone is None)
    if values.kind == codec.kind and same_clock:
        return np.where(values.missing, cells, values.cells), codec
    return to_cells(x, codec), codec
