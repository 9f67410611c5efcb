"""`Codec`: how the values of one column become floats, and floats become such values again."""

from collections.abc import Hashable, Mapping
from datetime import UTC, datetime
from typing import NamedTuple, get_args

import numpy as np

from .._typing import Array
from .columns import ColumnKind, Values, read_values
from .times import DATE_RANGE, TICKS_PER_DAY, find_zone, from_days, from_wall_clock, to_days, to_wall_clock

UNSEEN = -1.0  # The code of a level that was not seen in training.
ARROW_IN_PANDAS = " in ArrowDtype"  # Ends the name of an Arrow type that a pandas column holds.

_EPOCH = np.datetime64("1970-01-01")
_WORDS = {"number": "numbers", "levels": "text", "datetime": "dates", "duration": "durations"}


class Codec(NamedTuple):
    """A column as the user holds it, in plain data. The default is an unnamed column of floats.

    Level i is the float i. Dates are days since 1970-01-01 in UTC, durations are days, and a missing cell
    is NaN. Dates that are all midnight in their time zone count that zone's days, which keeps them whole.
    """

    name: str | None = None
    kind: ColumnKind = "number"
    levels: tuple[Hashable, ...] = ()  # Those seen in training
    ordered: bool = False  # Whether the order of the levels means something
    decimals: int | None = None  # Of numbers, where they were rounded
    tick: str | None = None  # The step of the clock that times were read from, such as "D" or "s"
    time_zone: str | None = None
    library: str = "numpy"
    dtype: str = "float64"  # In that library's words
    categories: tuple[Hashable, ...] = ()  # All that a categorical dtype declares, in its order
    label: Hashable = None  # What pandas calls a column whose name is not text

    @property
    def has_order(self) -> bool:
        """Whether one value can be below another."""
        return self.kind != "levels" or self.ordered

    @property
    def is_boolean(self) -> bool:
        return bool(self.levels) and all(isinstance(level, bool) for level in self.levels)

    @property
    def counts_local_days(self) -> bool:
        return self.time_zone is not None and self.tick == "D"

    @property
    def steps_per_unit(self) -> float:
        """Of the clock or of the decimals that the column was written with; infinite without either."""
        if self.tick is not None:
            return float(TICKS_PER_DAY[self.tick])
        return np.inf if self.decimals is None else 10.0**self.decimals

    def encode(self, values: object) -> Array:
        """The floats for a scalar, a sequence, an array or a series, in its shape."""
        return self.encode_values(read_values(values, as_labels=self.kind == "levels"))

    def encode_values(self, values: Values) -> Array:
        """`encode` for cells that have been read."""
        if self.kind == "levels":
            return self._encode_labels(values.cells)
        if values.kind == "levels":
            values = self._parse(values)
        if values.kind != self.kind:
            if values.missing.all():
                return np.full(values.cells.shape, np.nan)
            raise ValueError(f"Expected {_WORDS[self.kind]}, as in training; got {_WORDS[values.kind]}.")
        if self.kind == "number":
            return values.cells
        return to_days(self._on_own_clock(values) if self.kind == "datetime" else values.cells)

    def _encode_labels(self, labels: Array) -> Array:
        codes = {level: float(code) for code, level in enumerate(self.levels)} | {None: np.nan}
        found = np.array([codes.get(label, UNSEEN) for label in labels.ravel().tolist()], float)
        # Text in place of numbers, or the reverse, is no new level: "1" was meant to be 1.
        are_text = {isinstance(level, str) for level in self.levels}
        for label in labels.ravel()[found == UNSEEN]:
            if isinstance(label, str) not in are_text:
                raise ValueError(
                    f"Expected levels such as {self.levels[0]!r}, as in training; got {label!r}."
                )
        return found.reshape(labels.shape)

    def _parse(self, values: Values) -> Values:
        """Booleans as numbers, and ISO text as dates, where the column holds those."""
        labels = values.cells.ravel().tolist()
        if self.kind == "number" and not any(isinstance(label, str | bytes) for label in labels):
            return Values("number", np.array(labels, float).reshape(values.cells.shape))
        if self.kind == "datetime" and all(isinstance(label, str | None) for label in labels):
            dates = [None if label is None else datetime.fromisoformat(label) for label in labels]
            return read_values(np.array(dates, object).reshape(values.cells.shape))
        return values

    def _on_own_clock(self, dates: Values) -> Array:
        """Dates without a time zone are taken to be in the column's."""
        if self.time_zone is None:
            if dates.time_zone is not None:
                raise ValueError(
                    f"These dates have the time zone {dates.time_zone}, but those in training had none."
                )
            return dates.cells
        if dates.time_zone is None:
            return dates.cells if self.counts_local_days else from_wall_clock(dates.cells, self.time_zone)
        return to_wall_clock(dates.cells, self.time_zone) if self.counts_local_days else dates.cells

    def decode(self, x: Array | float) -> Array:
        """The values for floats, unrounded. Dates in a time zone are `datetime` objects."""
        x = np.asarray(x, float)
        if self.kind == "number":
            return x[()]
        if self.kind == "levels":
            labels = np.fromiter([*self.levels, None], object)
            return labels[np.where((x >= 0) & (x < len(self.levels)), x, -1).astype(int)]
        times = self.to_times(x)
        if self.time_zone is None:
            return times[()]
        zone = find_zone(self.time_zone)
        dates = [time and time.replace(tzinfo=UTC).astimezone(zone) for time in times.ravel().tolist()]
        return np.array(dates, object).reshape(x.shape)[()]

    def to_times(self, x: Array) -> Array:
        """Days as timedelta64, or as datetime64 in UTC; NaT for what those cannot hold."""
        # A time that is on a tick but for the rounding of floats is put right on it.
        nearest = self.record(x)
        with np.errstate(invalid="ignore"):
            on_tick = np.abs(x - nearest) <= 8 * np.spacing(np.abs(x))
        unit = "ns" if self.kind == "duration" and self.tick == "ns" else "us"
        spans = from_days(x, unit)
        if self.tick in ("D", "h", "m", "s", "ms"):
            spans = np.where(on_tick & ~np.isnat(spans), from_days(x, self.tick), spans)
        if self.kind == "duration":
            return spans
        held = (x >= DATE_RANGE[0]) & (x <= DATE_RANGE[1])
        dates = np.where(held, _EPOCH + spans, np.datetime64("NaT", "us"))
        if self.time_zone is not None and self.counts_local_days:
            return np.asarray(from_wall_clock(dates, self.time_zone))
        return dates

    def decode_span(self, x: Array | float) -> Array:
        """`decode` for a difference of two values, such as a standard deviation."""
        if self.kind in ("datetime", "duration"):
            return Codec(kind="duration", tick=self.tick if self.kind == "duration" else "us").decode(x)
        return np.asarray(x, float)[()]

    def record(self, x: Array) -> Array:
        """Floats rounded to the decimals, or to the ticks of the clock, that the column was written with."""
        scale = self.steps_per_unit
        if scale == np.inf:
            return x
        with np.errstate(over="ignore"):
            steps = np.rint(x * scale)
        # Adding zero turns -0.0 into 0.0.
        return np.where(np.isfinite(steps), steps / scale, x) + 0.0

    def widen(self, other: "Codec") -> "Codec":
        """The codec for this column's rows together with those of `other`. Its `encode` is unchanged."""
        if self.kind == "number" and other.library == self.library:
            finer = max(self, other, key=lambda codec: codec.steps_per_unit)
            return self._replace(decimals=finer.decimals, dtype=finer.dtype)
        if self.tick is None or other.tick is None or self.counts_local_days:
            return self
        return self._replace(tick=max(self.tick, other.tick, key=TICKS_PER_DAY.__getitem__))

    def dump(self) -> dict[str, object]:
        """The fields that differ from their defaults."""
        changed = {key: value for key, value in self._asdict().items() if value != self._field_defaults[key]}
        return changed | {key: list(getattr(self, key)) for key in ("levels", "categories") if key in changed}

    @classmethod
    def load(cls, saved: Mapping[str, object]) -> "Codec":
        """The inverse of `dump`, which refuses what `dump` cannot have written."""
        try:
            codec = cls(**saved)  # type: ignore[arg-type]
            codec = codec._replace(levels=tuple(codec.levels), categories=tuple(codec.categories))
            hash(codec)
        except TypeError as error:
            raise ValueError(f"This is not the description of a column: {error}") from error
        valid = (
            isinstance(codec.name, str | None)
            and codec.kind in get_args(ColumnKind)
            and (codec.kind == "levels") == bool(codec.levels)
            and codec.decimals in (None, *range(16))
            and codec.tick in (None, *TICKS_PER_DAY)
            and isinstance(codec.time_zone, str | None)
            and codec.library in ("numpy", "pandas", "polars", "pyarrow")
            and isinstance(codec.dtype, str)
        )
        if not valid:
            raise ValueError(f"This is not the description of a column: {saved!r}.")
        return codec
