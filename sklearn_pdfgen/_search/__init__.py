"""Choosing and training a network for one feature."""

from .fits import Fit, Settings, fit_cdf_table, fit_pdf_table, fit_samples
from .request import Request

__all__ = ["Fit", "Request", "Settings", "fit_cdf_table", "fit_pdf_table", "fit_samples"]
