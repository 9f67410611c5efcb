"""Learn a probability distribution by learning its CDF."""

from ._activations import Activation
from ._distribution import Distribution
from ._estimators.mixture import MixtureCDFRegressor
from ._observations.intervals import Intervals, summarize
from ._warnings import ExtrapolationWarning, IgnoredTargetWarning

__version__ = "0.1.0"

__all__ = [
    "Activation",
    "Distribution",
    "ExtrapolationWarning",
    "IgnoredTargetWarning",
    "Intervals",
    "MixtureCDFRegressor",
    "summarize",
]

# Saved models refer to these paths, so the private modules stay free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
