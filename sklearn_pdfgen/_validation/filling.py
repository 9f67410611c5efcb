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
    columns, storage = [], []
    for given, x, codec in zip(select_columns(X, codecs), filled.T, codecs, strict=True):
        if codec.kind == "number":
            codec = codec._replace(dtype=_FLOATS[codec.library])
        cells = to_cells(x, codec)
        # The floats have lost the labels of new levels, and the nanoseconds of dates.
        values = read_values(given, as_labels=codec.kind == "levels")
        if codec.kind == "levels":
            cells[x == UNSEEN] = values.cells[x == UNSEEN]
            if codec.categories:
                codec = codec._replace(
                    categories=tuple(dict.fromkeys([*codec.categories, *cells[x == UNSEEN]]))
                )
        elif values.kind == codec.kind != "number" and (values.time_zone is None) == (
            codec.time_zone is None
        ):
            cells = np.where(values.missing, to_cells(codec.record(x), codec), values.cells)
        columns.append(cells)
        storage.append(codec)
    table = write_cells(columns, np.zeros(filled.shape, bool), storage)
    if library in ("pandas", "polars") and codecs[0].library not in ("numpy", library):
        frame = nw.from_native(cast(IntoDataFrame, table), eager_only=True)
        table = frame.to_pandas() if library == "pandas" else frame.to_polars()
    return table.set_axis(X.index) if is_pandas_dataframe(X) and is_pandas_dataframe(table) else table
