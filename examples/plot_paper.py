"""
The paper's tables
==================

Chen, Song, Hwang and Wu (Physica A, 2019, doi:10.1016/j.physa.2019.123344) train a network of four neurons
on m records of a known CDF. They report the mean absolute percentage error (MAPE) of its CDF and of its
density. Here are the same network and cases, trained by this package's default solver, beside their figures.

**Two things are our assumption,** as the paper does not give them. Our x values are evenly spaced from the
5th to the 95th percentile, and the errors are measured at those records. The two parts of cases 5 and 6 have
equal weights. So the columns compare like cases, and not identical data.
"""

# %%
# The cases
# ---------
# The paper gives the shape in case 4 as 0.1 in its tables and as 1 in its text. We take 0.1.
import matplotlib.pyplot as plt
import numpy as np
from scipy import optimize, stats

from sklearn_pdfgen import MixtureCDFRegressor

CASES = {
    "exponential(rate 0.5)": [stats.expon(scale=2)],
    "normal(0.5, 1)": [stats.norm(0.5, 1)],
    "lognormal(0.5, 1)": [stats.lognorm(1, scale=np.exp(0.5))],
    "gamma(0.1, 0.5)": [stats.gamma(0.1, scale=0.5)],
    "normal(0.5, 1) + gamma(0.1, 0.5)": [stats.norm(0.5, 1), stats.gamma(0.1, scale=0.5)],
    "normal(0.5, 1) + gamma(2, 10)": [stats.norm(0.5, 1), stats.gamma(2, scale=10)],
}
# The published MAPE of the CDF and of the density, in percent, by the number of records.
PUBLISHED = {
    2: [(0, 0), (0, 0), (0, 0), (1.29, 9.30), (5.12, 31.41), (22.77, 16.70)],
    5: [(0, 0), (0, 0), (0, 0), (0.20, 1.58), (2.20, 16.04), (6.60, 19.10)],
    40: [(0, 0), (0, 0), (0, 0), (0, 0.01), (0.01, 1.39), (0.01, 0.09)],
}


def truth(parts, method, x):
    return np.mean([getattr(part, method)(x) for part in parts], axis=0)


def quantile(parts, level):
    return optimize.brentq(lambda x: truth(parts, "cdf", x) - level, -1e4, 1e4, xtol=1e-30)


ranges = {name: (quantile(parts, 0.05), quantile(parts, 0.95)) for name, parts in CASES.items()}
print("normal and lognormal: (mean, sd), of x and of ln x; gamma: (shape, scale)\n")
print(f"{'case':38}{'x from':>10}{'to':>8}")
for number, (name, (low, high)) in enumerate(ranges.items(), 1):
    print(f"{number} {name:36}{low:10.3g}{high:8.3g}")

# %%
# Errors with 2, 5 and 40 records
# -------------------------------
fits = {}
for m, published in PUBLISHED.items():
    print(f"\n{f'm = {m}: MAPE in percent':38}{'CDF':>10}{'paper':>8}{'density':>10}{'paper':>8}")
    for number, ((name, parts), theirs) in enumerate(zip(CASES.items(), published, strict=True), 1):
        x = np.linspace(*ranges[name], m)
        model = MixtureCDFRegressor(("exponential", "normal", "lognormal", "gamma"), 4)
        fit = fits[name, m] = model.fit(x[:, None], truth(parts, "cdf", x)).distribution_
        cdf, pdf = (
            100 * np.mean(np.abs(getattr(fit, f)(x) / truth(parts, f, x) - 1)) for f in ("cdf", "pdf")
        )
        print(f"{number} {name:36}{cdf:10.2g}{theirs[0]:8.2f}{pdf:10.2g}{theirs[1]:8.2f}")

# %%
# Why two records cannot determine the density
# --------------------------------------------
# Two records are two equations, and every family with two parameters can solve them: a normal, a lognormal
# and a gamma all pass through the same two points, each with its own slope there. Only the exponential, with
# one parameter, leaves an equation over that tells it from the rest. So beyond case 1, the paper's density
# error of 0% at m = 2 cannot be had without knowing the family; where ours is as small, the fit happened on
# the right one. Likewise, the five parameters of cases 5 and 6 leave five records nothing over.
x = np.linspace(*ranges["lognormal(0.5, 1)"], 2)
y, grid = truth(CASES["lognormal(0.5, 1)"], "cdf", x), np.linspace(0.01, 10, 400)
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for family in ("normal", "lognormal", "gamma"):
    fit = MixtureCDFRegressor(family, 1).fit(x[:, None], y).distribution_
    left.plot(grid, fit.cdf(grid), label=family)
    right.plot(grid, fit.pdf(grid))
left.plot(x, y, "ko", label="the records of case 3")
left.set(xlabel="x", ylabel="CDF", title="Three exact fits")
right.set(xlabel="x", ylabel="density", title="Three densities")
left.legend()

# %%
# The densities
# -------------
figure, axes = plt.subplots(2, 3, figsize=(11, 6), layout="constrained")
for ax, (name, parts) in zip(axes.flat, CASES.items(), strict=True):
    grid = np.linspace(*ranges[name], 400)[1:]
    density = truth(parts, "pdf", grid)
    ax.plot(grid, density, color="0.8", linewidth=5, label="truth")
    for m, line in zip(PUBLISHED, (":", "--", "-"), strict=True):
        ax.plot(grid, fits[name, m].pdf(grid), line, label=f"m = {m}")
    ax.set(title=name, ylim=(0, 1.5 * np.quantile(density, 0.98)))
axes[0, 0].legend()
plt.show()
