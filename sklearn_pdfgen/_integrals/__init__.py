"""The integrating network: its derivative is fitted to a function, so its value is the integral."""

from .estimator import IntegralRegressor
from .functions import from_pdf, integrate

__all__ = ["IntegralRegressor", "from_pdf", "integrate"]
