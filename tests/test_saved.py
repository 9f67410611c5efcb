"""Models saved by each format version keep loading, and keep their outputs.

Each file holds a model and the outputs that it gave when it was saved. To add files for a new format
version, run this module; it never writes a file again.
"""

from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_pdfgen import (
    CDFTransformer,
    IntegralRegressor,
    MixtureCDFRegressor,
    from_pdf,
    integrate,
    summarize,
)
from sklearn_pdfgen._activations import ACTIVATIONS
from sklearn_pdfgen._distribution import FORMAT_VERSION

FOLDER = Path(__file__).parent / "saved"
r = np.random.default_rng(0)
X = r.gamma(2, size=(200, 1))
PAIRS = np.c_[X * (r.random((200, 1)) > 0.3), X + r.normal(size=(200, 1))]
GRID = np.linspace(0.1, 5, 25)[:, None]
FAMILY = np.c_[r.uniform(0, 5, 200), r.uniform(0, 5, 200)]
LATTICE = np.stack(np.meshgrid(GRID[::2], GRID[::2]), axis=-1).reshape(-1, 2)

KINDS = {
    "samples": lambda: MixtureCDFRegressor(bounds=(0, 12)).fit(PAIRS[:, :1]),
    "activations": lambda: MixtureCDFRegressor(tuple(ACTIVATIONS), len(ACTIVATIONS), tol=1).fit(X),
    "censored": lambda: MixtureCDFRegressor().fit(X.clip(0, 3), censored=X[:, 0] > 3),
    "stream": lambda: MixtureCDFRegressor().partial_fit(X.round(1)),
    "deep": lambda: MixtureCDFRegressor("normal", 2, n_layers=2).fit(X),
    "cdf_table": lambda: MixtureCDFRegressor().fit(GRID[::4], [0.1, 0.15, 0.5, 0.55, 0.6, 0.9, 0.95]),
    "pdf_table": lambda: MixtureCDFRegressor(target="pdf").fit(GRID, stats.gamma(3).pdf(GRID[:, 0])),
    "joint": lambda: MixtureCDFRegressor().fit(PAIRS),
    "transformer": lambda: CDFTransformer().fit(PAIRS),
    "integral_table": lambda: IntegralRegressor().fit(GRID, np.cos(GRID[:, 0])),
    "integral_dense": lambda: IntegralRegressor((4, 4), random_state=0).fit(GRID, np.cos(GRID[:, 0])),
    "integral_grid": lambda: IntegralRegressor().fit(LATTICE, np.cos(LATTICE.sum(axis=1) / 3)),
    "integral_family": lambda: IntegralRegressor(random_state=0).fit(FAMILY, np.cos(FAMILY.sum(axis=1) / 3)),
    "integrate": lambda: integrate(lambda x: 1 / np.sqrt(x), 0, 5),
    "from_pdf": lambda: from_pdf(lambda x: 1 / (1 + x**4), -np.inf, np.inf, tol=1e-6),
    "summary": lambda: summarize(X.round(1)),
}


def outputs(model):
    if hasattr(model, "counts"):
        return {name: getattr(model, name) for name in ("lower", "upper", "counts")}
    if hasattr(model, "ppf"):
        return {name: getattr(model, name)([0.01, 0.5, 0.9]) for name in ("pdf", "cdf", "ppf")}
    at = np.array([[0.5, 1.0], [1.0, 3.0], [4.0, 4.5]])[:, : model.n_features_in_]
    methods = ("predict", "score_samples", "derivative", "transform")
    found = {name: getattr(model, name)(at) for name in methods if hasattr(model, name)}
    if hasattr(model, "aic"):
        found["aic"] = model.aic(at, censored=[0, 0, 1] if model.n_features_in_ == 1 else None)
    return found


@pytest.mark.parametrize("mmap_mode", [None, "r"])
@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("*.joblib")))
def test_a_saved_model_keeps_its_outputs(name, mmap_mode):
    model, expected = joblib.load(FOLDER / name, mmap_mode=mmap_mode)
    found = outputs(model)
    assert expected
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-9, atol=1e-12)


def test_a_saved_stream_goes_on():
    model, _ = joblib.load(FOLDER / "stream.v1.joblib")
    assert model.partial_fit(X.round(1) + 50).predict([[30]])[0] == pytest.approx(0.5, abs=0.02)


if __name__ == "__main__":
    for kind, build in KINDS.items():
        path = FOLDER / f"{kind}.v{FORMAT_VERSION}.joblib"
        if not path.exists():
            model = build()
            joblib.dump((model, outputs(model)), path)
