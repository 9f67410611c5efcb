"""Generated tables of awkward columns. Each gets a valid result, or a refusal where that is due."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sklearn_pdfgen import CDFImputer, MixtureCDFRegressor

EPOCH = pd.Timestamp("2021-10-30")


def times(r, n, unit, spread):
    return pd.to_timedelta(r.integers(0, spread, n), unit=unit)


COLUMNS = {
    "one level": lambda r, n: ["only"] * n,
    "text like gaps": lambda r, n: r.choice(["", " ", "nan", "None", "NaT", "1", "1.0", "ü\n{0}"], n),
    "rare levels": lambda r, n: [f"level {k}" for k in r.zipf(1.8, n)],
    "unused categories": lambda r, n: pd.Categorical(r.choice(["b", "a"], n), ["z", "b", "a"]),
    "rare flag": lambda r, n: pd.array(r.random(n) < 0.03, "boolean"),
    "full bytes": lambda r, n: pd.array(r.integers(240, 256, n), "UInt8"),
    "huge integers": lambda r, n: pd.array(r.integers(2**62, 2**63 - 1, n), "Int64"),
    "constant": lambda r, n: np.full(n, -0.1),
    "single precision": lambda r, n: r.lognormal(0, 2, n).round(2).astype("float32"),
    "tiny": lambda r, n: r.normal(0, 1e-200, n),
    "heavy": lambda r, n: r.standard_cauchy(n) ** 3,
    "one date": lambda r, n: [EPOCH] * n,
    "change of clocks": lambda r, n: EPOCH.tz_localize("Europe/London") + times(r, n, "h", 72),
    "skipped midnight": lambda r, n: (pd.Timestamp("2018-10-20") + times(r, n, "D", 14)).tz_localize(
        "America/Sao_Paulo"
    ),
    "nanoseconds": lambda r, n: EPOCH + times(r, n, "ns", 10**10),
    "last dates": lambda r, n: pd.Timestamp("2262-04-01") - times(r, n, "D", 60_000),
    "plain dates": lambda r, n: (EPOCH + times(r, n, "D", 400)).date,
    "signed durations": lambda r, n: times(r, n, "ms", 10**9) - pd.Timedelta(days=5),
    "short durations": lambda r, n: times(r, n, "ns", 500),
}
LIBRARIES = (pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas)


def generate(seed):
    r = np.random.default_rng(seed)
    n = r.choice([1, 2, 7, 60, 200])
    # The first column takes each kind in turn, so that few seeds reach them all.
    names = dict.fromkeys([list(COLUMNS)[seed % len(COLUMNS)], *r.choice(list(COLUMNS), r.integers(3))])
    frame = pd.DataFrame({str(name): COLUMNS[name](r, n) for name in names})
    for name in frame:
        frame[name] = frame[name].mask(r.random(n) < r.choice([0, 0.1, 0.7]))
    return frame, LIBRARIES[r.integers(3)](frame)


def check(seed):
    frame, table = generate(seed)
    empty = frame.columns[frame.isna().all()]
    if len(empty):
        with pytest.raises(ValueError, match=f"'{empty[0]}': All its values are NaN"):
            MixtureCDFRegressor().fit(table)
        return
    imputer = pickle.loads(
        pickle.dumps(CDFImputer(sample_posterior=seed % 2 == 1, random_state=0).fit(table))
    )
    model = imputer.estimator_
    assert (np.isfinite(model.score_samples(table)) == frame.notna().any(axis=1)).all()

    drawn = model.sample(100, random_state=0, as_frame=True)
    assert type(drawn) is type(table)
    assert (
        drawn.dtypes.equals(table.dtypes) if isinstance(table, pd.DataFrame) else drawn.schema == table.schema
    )
    assert not np.isinf(model.score_samples(drawn)).any()
    drawn = as_pandas(drawn, frame)
    assert drawn.loc[:, frame.notna().all()].notna().all(axis=None)

    filled = as_pandas(imputer.transform(table), frame)
    assert filled.notna().all(axis=None)
    for name in frame:
        given = frame[name].dropna()
        kept = filled[name][given.index]
        if given.dtype.kind in "iuf":
            given = given.astype(float)
        elif given.dtype == object and isinstance(given.iloc[0], str):
            assert set(drawn[name].dropna()) <= set(given)
        assert kept.tolist() == given.tolist()


def as_pandas(table, like):
    if isinstance(table, pl.DataFrame):
        table = table.to_arrow()
    return table.to_pandas() if isinstance(table, pa.Table) else pd.DataFrame(table, columns=like.columns)


@pytest.mark.parametrize("seed", range(len(COLUMNS)))
def test_a_generated_table(seed):
    check(seed)
