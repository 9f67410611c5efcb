"""Reading `truncation`: the window inside which each row could have been seen."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array
from .codecs import Codec
from .columns import as_array
from .frames import is_frame, named_columns
from .times import Time

TruncationLike: TypeAlias = Sequence[float | Time | None] | ArrayLike | None


def read_windows(truncation: TruncationLike, length: int, codec: Codec) -> Array | None:
    """The windows as floats of shape (length, 2). An end that is None or missing is open.

    The result is None where no window has a limit.
    """
    if truncation is None:
        return None
    ends = []
    for given, open_end in zip(_split(truncation, length), (-np.inf, np.inf), strict=True):
        try:
            end = codec.encode(given)
        except (TypeError, ValueError) as error:
            raise ValueError(f"truncation must hold values like those of X. {error}") from error
        if end.shape not in ((), (length,)):
            raise ValueError(f"truncation has ends of shape {end.shape} for {length} rows. Give one per row.")
        ends.append(np.where(np.isnan(end), open_end, end))
    windows = np.stack(np.broadcast_arrays(*ends), axis=-1)
    if (windows[..., 0] > windows[..., 1]).any():
        raise ValueError("truncation has a window whose low end is above its high end.")
    is_open = (windows == (-np.inf, np.inf)).all()
    return None if is_open else np.broadcast_to(windows, (length, 2))


def _split(truncation: TruncationLike, length: int) -> list[object]:
    """The low and the high end, each as one value or as one for every row."""
    if is_frame(truncation):
        ends = list((named_columns(truncation) or {}).values())
    elif isinstance(truncation, list | tuple) and len(truncation) == 2 and not _are_rows(truncation, length):
        ends = list(truncation)
    else:
        array = as_array(truncation)
        ends = list(array.T) if array.ndim in (1, 2) else []
    if len(ends) != 2:
        raise ValueError(
            "truncation must be (low, high), where either may be None, or have the shape (n_samples, 2); got "
            f"{len(ends)} ends."
        )
    return ends


def _are_rows(pair: Sequence[object], length: int) -> bool:
    """Whether two entries are the windows of a table that has just two rows."""
    return length == 2 and all(np.shape(np.asarray(entry, object)) == (2,) for entry in pair)
