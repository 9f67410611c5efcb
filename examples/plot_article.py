"""
The normal CDF from its density
===============================

J. Morrow's article "Integrating Neural Net: Deriving the Normal Distribution CDF" (2023) trains a network
so that its derivative matches the normal density. The network is then the normal CDF. This example builds
the same network: two hidden layers of 512 neurons, shuffled mini-batches, and the sum of three losses, for
the derivative, for h(-10) = 0 and for h(10) = 1.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm

from sklearn_pdfgen import IntegralRegressor, integrate

x = np.linspace(-10, 10, 1000)
network = IntegralRegressor(
    (512, 512), conditions=((-10, 0), (10, 1)), solver="adam", max_iter=120, random_state=0, verbose=1
).fit(x[:, None], norm.pdf(x))

# %%
# The network never saw a value of the CDF between its ends. The error is taken mostly between the training
# points, beside that of `integrate`, which fits local neurons by least squares.

at = np.linspace(-10, 10, 4001)
cdf = network.predict(at[:, None])
error = np.abs(cdf - norm.cdf(at)).max()
default = integrate(norm.pdf, -10, 10, tol=1e-12)
print(f"Largest error of the article's network: {error:.1e}")
print(f"Largest error of integrate: {np.abs(default.predict(at[:, None]) - norm.cdf(at)).max():.1e}")

# %%
# The article's two plots.

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.plot(at, norm.cdf(at), linewidth=5, color="lightgray", label="scipy.stats.norm.cdf")
left.plot(at, cdf, label="network")
left.set(xlabel="x", ylabel="CDF", title=f"Largest error {error:.1e}")
left.legend()
right.semilogy(np.arange(1, network.n_iter_ + 1), network.loss_curve_)
right.set(xlabel="Epoch", ylabel="Loss", title="Derivative loss plus both conditions")
plt.show()
