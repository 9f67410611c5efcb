"""Learn a probability distribution by learning its CDF."""

from ._activations import Activation
from ._diagnostics.bands import confidence_band
from ._diagnostics.goodness import goodness_of_fit
from ._distribution import Distribution
from ._estimators.functions import from_pdf, integrate
from ._estimators.integral import IntegralRegressor
from ._estimators.mixture import MixtureCDFRegressor
from ._estimators.transformer import CDFTransformer
from ._joint.distribution import JointDistribution
from ._observations.intervals import Intervals
from ._observations.summaries import summarize
from ._plots.display import DistributionDisplay
from ._warnings import ExtrapolationWarning, IgnoredTargetWarning

__version__ = "0.1.0"

__all__ = [
    "Activation",
    "CDFTransformer",
    "Distribution",
    "DistributionDisplay",
    "ExtrapolationWarning",
    "IgnoredTargetWarning",
    "IntegralRegressor",
    "Intervals",
    "JointDistribution",
    "MixtureCDFRegressor",
    "confidence_band",
    "from_pdf",
    "goodness_of_fit",
    "integrate",
    "summarize",
]

# Saved models refer to these paths, so the private modules stay free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
