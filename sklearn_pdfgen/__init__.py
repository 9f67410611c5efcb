"""Learn a probability distribution by learning its CDF."""

import copyreg as _copyreg

from ._activations import Activation
from ._diagnostics.bands import confidence_band
from ._diagnostics.goodness import goodness_of_fit
from ._distribution import Distribution
from ._distribution.array import DistributionArray
from ._estimators.conditional import ConditionalCDFRegressor
from ._estimators.functions import from_pdf, integrate
from ._estimators.imputer import CDFImputer
from ._estimators.integral import IntegralRegressor
from ._estimators.mixture import MixtureCDFRegressor
from ._estimators.scorers import crps_scorer, log_likelihood_scorer
from ._estimators.transformer import CDFTransformer
from ._joint.distribution import JointDistribution
from ._observations.intervals import Intervals
from ._observations.summaries import summarize
from ._plots.display import DistributionDisplay
from ._reports import FitSummary
from ._warnings import ExtrapolationWarning, IgnoredTargetWarning

__version__ = "0.2.0"

__all__ = [
    "Activation",
    "CDFImputer",
    "CDFTransformer",
    "ConditionalCDFRegressor",
    "Distribution",
    "DistributionArray",
    "DistributionDisplay",
    "ExtrapolationWarning",
    "FitSummary",
    "IgnoredTargetWarning",
    "IntegralRegressor",
    "Intervals",
    "JointDistribution",
    "MixtureCDFRegressor",
    "confidence_band",
    "crps_scorer",
    "from_pdf",
    "goodness_of_fit",
    "integrate",
    "log_likelihood_scorer",
    "summarize",
]


def _pickle_by_public_name(cls: type) -> None:
    """Make pickles of `cls` name ``sklearn_pdfgen.<class>._blank``, so that private modules may move.

    Rewriting the class's ``__module__`` would do the same, but would hide its source from `inspect`.
    """

    def blank() -> object:
        return object.__new__(cls)

    blank.__module__ = __name__
    blank.__qualname__ = f"{cls.__name__}._blank"
    cls._blank = staticmethod(blank)  # type: ignore[attr-defined]
    _copyreg.pickle(cls, lambda model: (blank, (), model.__getstate__()))


for _public in map(globals().get, __all__):
    if not isinstance(_public, type):
        _public.__module__ = __name__
    elif hasattr(_public, "__setstate__") and not issubclass(_public, Warning):
        _pickle_by_public_name(_public)
