"""`integrate` and `from_pdf` beside scipy's `quad` and `NumericalInversePolynomial`, as Markdown tables.

Run as ``python tests/benchmarks/integrals.py``; add ``--quick`` to leave out the dense networks.
Times are processor times, the best of three, each with a fresh set-up, so that they include any table that
a first large call builds. Every method gets the same function and a tolerance of 1e-10.
"""

import math
import sys
import time
import warnings
from types import SimpleNamespace

import numpy as np
from scipy import special, stats
from scipy.integrate import quad
from scipy.stats.sampling import NumericalInversePolynomial

from sklearn_pdfgen import IntegralRegressor, from_pdf, integrate

COUNT, QUAD_COUNT, REPEATS, TOL = 10**6, 200, 3, 1e-10
INF, PI = np.inf, np.pi

# name: a normalised density, its CDF, the limits, and a point of high density, which scipy's method needs
CASES = {
    "normal": (lambda x: np.exp(-x * x / 2) / (2 * PI) ** 0.5, special.ndtr, -10, 10, 0),
    "normal, scalar code": (lambda x: math.exp(-x * x / 2) / (2 * PI) ** 0.5, special.ndtr, -INF, INF, 0),
    "1 + cos": (lambda x: (1 + np.cos(x)) / (2 * PI), lambda x: (x + PI + np.sin(x)) / (2 * PI), -PI, PI, 0),
    "Cauchy": (lambda x: 1 / (PI * (1 + x * x)), stats.cauchy.cdf, -INF, INF, 0),
    "semicircle": (lambda x: np.sqrt(1 - x * x) * 2 / PI, stats.semicircular.cdf, -1, 1, 0),
    "pole": (lambda x: np.exp(-x) / np.sqrt(PI * x), stats.gamma(0.5).cdf, 0, INF, 0.5),
    "modes 30 apart": (
        lambda x: (np.exp(-x * x / 2) + np.exp(-((x - 30) ** 2) / 2)) / (8 * PI) ** 0.5,
        lambda x: (special.ndtr(x) + special.ndtr(x - 30)) / 2,
        *(-10, 40, 0),
    ),
    "narrow peak": (
        lambda x: 0.5 + np.exp(-(((x - 0.7123) * 3e4) ** 2) / 2) * 3e4 / (8 * PI) ** 0.5,
        lambda x: (x + special.ndtr((x - 0.7123) * 3e4)) / 2,
        *(0, 1, 0.5),
    ),
}


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return result, 1e3 * (time.process_time() - start)


def measure(build, cdf, ppf, truth, x, u):
    """The CDF and quantile errors in probability, and the times of set-up, CDF values and quantiles."""
    runs = []
    for _ in range(REPEATS):
        model, set_up = timed(build)
        values, cdf_time = timed(cdf, model, x)
        quantiles, ppf_time = timed(ppf, model, u) if ppf else (None, np.nan)
        runs.append((set_up, cdf_time * COUNT / len(x), ppf_time))
    ppf_error = np.abs(truth(quantiles) - u).max() if ppf else np.nan
    return np.abs(values - truth(x)).max(), ppf_error, *np.min(runs, axis=0)


def row(*cells):
    print("| " + " | ".join(str(cell).replace("nan", "-") for cell in cells) + " |", flush=True)


def compare(name, f, truth, a, b, centre):
    u = np.random.default_rng(0).random(COUNT)
    x = from_pdf(f, a, b).ppf(u)
    methods = {
        "NumericalInversePolynomial": (
            lambda: NumericalInversePolynomial(
                SimpleNamespace(pdf=f), domain=(a, b), center=centre, u_resolution=TOL
            ),
            lambda model, x: model.cdf(x),
            lambda model, u: model.ppf(u),
        ),
        "from_pdf": (lambda: from_pdf(f, a, b, tol=TOL), lambda d, x: d.cdf(x), lambda d, u: d.ppf(u)),
        "integrate": (
            lambda: integrate(f, a, b, tol=TOL),
            lambda m, x: m.predict(x[:, None]),
            lambda m, u: m.inverse(u),
        ),
        "quad": (lambda: None, lambda _, x: np.array([quad(f, a, end, epsabs=TOL)[0] for end in x]), None),
    }
    rival = np.nan
    for method, steps in methods.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                result = measure(*steps, truth, x[:QUAD_COUNT] if method == "quad" else x, u)
        except (RuntimeError, ValueError) as error:
            row(name, method, f"fails: {str(error)[:50]}", *[""] * 5)
            continue
        total = result[2] + result[3]
        rival = total if method == "NumericalInversePolynomial" else rival
        row(
            name,
            method,
            *(f"{e:.0e}" for e in result[:2]),
            *(f"{t:,.1f}" for t in result[2:]),
            f"{rival / total:.3g}",
        )


def dense_networks():
    x, at = np.linspace(-10, 10, 1000), np.linspace(-10, 10, 10_001)
    print("\nThe normal CDF from 1,000 values of the density, with h(-10) = 0 and h(10) = 1.\n")
    row("hidden_layer_sizes", "CDF error", "Fit, ms")
    row(*["---"] * 3)
    for sizes in ("auto", (32, 32), (512, 512)):
        model = IntegralRegressor(sizes, conditions=((-10, 0), (10, 1)), random_state=0)
        _, duration = timed(model.fit, x[:, None], stats.norm.pdf(x))
        row(sizes, f"{np.abs(model.predict(at[:, None]) - special.ndtr(at)).max():.0e}", f"{duration:,.0f}")


if __name__ == "__main__":
    print(
        f"Times are in ms, for {COUNT:,} values; that of quad is scaled up from {QUAD_COUNT}. The speed-up is"
    )
    print("that of set-up plus CDF values, over NumericalInversePolynomial.\n")
    row("Density", "Method", "CDF error", "Quantile error", "Set-up", "CDF", "Quantiles", "Speed-up")
    row(*["---"] * 8)
    for name, case in CASES.items():
        compare(name, *case)
    if "--quick" not in sys.argv:
        dense_networks()
