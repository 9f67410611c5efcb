"""
One grid over this estimator and KernelDensity
==============================================

``score`` is the total log-likelihood, as in ``KernelDensity``, so a single grid search can rank both. The
winner is then saved and loaded again.

Data: the standard error of the area of cell nuclei in 569 breast masses, a skewed measurement from the
Wisconsin diagnostic set (Wolberg, Street and Mangasarian, 1995) that comes with scikit-learn.
"""

# %%
# A pipeline of one step lets the grid swap the whole estimator. With ``error_score="raise"``, a fit that
# fails cannot quietly hand the win to its rival.
import tempfile
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline

from sklearn_pdfgen import DistributionDisplay, MixtureCDFRegressor

X = load_breast_cancer(as_frame=True).data[["area error"]]
grid = [
    {"density": [MixtureCDFRegressor()], "density__activations": ["auto", "normal", "lognormal", "gamma"]},
    {
        "density": [KernelDensity()],
        "density__kernel": ["gaussian", "exponential"],
        "density__bandwidth": np.geomspace(1, 64, 13).round(1).tolist(),
    },
]
folds = KFold(5, shuffle=True, random_state=0)
search = GridSearchCV(Pipeline([("density", KernelDensity())]), grid, cv=folds, error_score="raise").fit(X)

# %%
# The best few of each kind, by held-out log-likelihood per row. Higher is better.
scores = search.cv_results_["mean_test_score"] * folds.n_splits / len(X)
ranked = {MixtureCDFRegressor: [], KernelDensity: []}
for index in np.argsort(-scores):
    candidate = clone(search.estimator).set_params(**search.cv_results_["params"][index])["density"]
    ranked[type(candidate)].append((scores[index], clone(candidate)))
for candidates in ranked.values():
    for score, candidate in candidates[:4]:
        print(f"{score:7.3f}  {candidate}")

# %%
# Save the winner, and load it again. Load joblib files only from sources that you trust: they can run code.
winner = search.best_estimator_["density"]
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "winner.joblib"
    joblib.dump(winner, path)
    loaded = joblib.load(path)
    print(f"The winner is {loaded}, in a file of {path.stat().st_size:,} bytes.")
print("Same scores after loading:", np.array_equal(loaded.score_samples(X), winner.score_samples(X)))

# %%
# One bandwidth has to serve both the sharp peak and the sparse tail.
mixture, kernels = (candidates[0][1].fit(X) for candidates in ranked.values())
display = DistributionDisplay.from_estimator(mixture, X, name="best mixture", components=False, xscale="log")
x = np.geomspace(*display.ax_.get_xlim(), 400)
density = np.exp(kernels.score_samples(pd.DataFrame(x, columns=X.columns)))
display.ax_.plot(x, density, label="best KernelDensity")
display.ax_.legend()
plt.show()
