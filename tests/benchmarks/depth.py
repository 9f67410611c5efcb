"""When depth beats width: python tests/benchmarks/depth.py

Root mean squared error of the CDF on a table of 200 rows, and squared Hellinger error on 2,000 samples.
"""

import warnings

import numpy as np
from densities import SUITE, hellinger2, normals

from sklearn_pdfgen import MixtureCDFRegressor

SHAPES = [(3, 1), (3, 2), (3, 3), (6, 1), (9, 1)]  # Neurons in a layer, and layers
TRUTHS = {
    "Six even steps": normals(*((1, centre, 0.08) for centre in range(6))),
    "Six uneven steps": normals(*((1, centre, 0.08) for centre in (0, 1, 2.5, 3, 5, 6.2))),
    "Twelve even steps": normals(*((1, centre, 0.08) for centre in range(12))),
    "Lognormal": SUITE["lognormal"],
}


def main():
    warnings.simplefilter("ignore")
    print("| Neurons x layers |", " | ".join(f"{size} x {depth}" for size, depth in SHAPES), "|")
    print("|---" * (len(SHAPES) + 1) + "|")
    for name, truth in TRUTHS.items():
        models = [MixtureCDFRegressor("normal", size, n_layers=depth) for size, depth in SHAPES]
        samples, (nodes, weights) = truth.sample(2000, 0)[:, None], truth.quadrature()
        low, high = np.quantile(samples, [0.01, 0.99])
        X = np.linspace(low - 1, high + 1, 200)[:, None]
        y = truth.cdf(X[:, 0])
        table = [np.sqrt(-model.fit(X, y).score(X, y)) for model in models]
        fitted = [
            hellinger2(truth.pdf(nodes), m.fit(samples).distribution_.pdf(nodes), weights) for m in models
        ]
        for kind, errors in (("table", table), ("samples", fitted)):
            print(f"| {name}, {kind} |", " | ".join(f"{error:.1e}" for error in errors), "|")


if __name__ == "__main__":
    main()
