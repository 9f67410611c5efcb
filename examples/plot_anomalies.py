"""
Anomaly scores in a pipeline
============================

A row of low density is unlike the training data. Here a density is fitted to handwritten digits 0 to 8,
after PCA, and should give low scores to the digit 9, which it has never seen.

Data: the UCI handwritten digits (Alpaydin and Kaynak, 1998), as shipped with scikit-learn.
"""

# %%
# A pipeline's ``score_samples`` is the log-density of the transformed rows. That is enough for a ranking.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline

from sklearn_pdfgen import MixtureCDFRegressor

images, digits = load_digits(return_X_y=True)
train, known = train_test_split(images[digits != 9], random_state=0)
test = np.vstack([known, images[digits == 9]])
novel = np.arange(len(test)) >= len(known)

densities = {
    "MixtureCDFRegressor": MixtureCDFRegressor(),
    "KernelDensity": GridSearchCV(KernelDensity(), {"bandwidth": np.geomspace(2, 8, 7)}),
    "GaussianMixture": GaussianMixture(9, random_state=0),
}
scores = {}
print(f"{'':20} ROC AUC  mean log-density of known digits")
for name, density in densities.items():
    scores[name] = make_pipeline(PCA(15, random_state=0), density).fit(train).score_samples(test)
    print(f"{name:20} {roc_auc_score(novel, -scores[name]):7.3f}  {scores[name][~novel].mean():.2f}")

# %%
# Take the threshold from held-out rows: training rows score higher than new ones.
ours = scores["MixtureCDFRegressor"]
threshold = np.quantile(ours[~novel], 0.05)
print(f"With 5% false alarms, {np.mean(ours[novel] < threshold):.0%} of the nines are caught.")

figure = plt.figure(figsize=(8, 5), layout="constrained")
top, bottom = figure.subfigures(2, height_ratios=[3, 1])
ax, bins = top.subplots(), np.histogram_bin_edges(ours, 40)
ax.hist(ours[~novel], bins, alpha=0.6, label="new digits 0 to 8")
ax.hist(ours[novel], bins, alpha=0.6, label="digit 9, never seen")
ax.axvline(threshold, color="black", linestyle="--", label="5% false alarms")
ax.set(xlabel="log-density", ylabel="images")
ax.legend()
bottom.suptitle("The least likely images of digits 0 to 8")
for ax, image in zip(bottom.subplots(1, 10), known[ours[~novel].argsort()], strict=False):
    ax.imshow(image.reshape(8, 8), cmap="gray_r")
    ax.set(xticks=[], yticks=[])
plt.show()
