"""Choosing and training a network for one feature."""

from .fits import Fit, Settings, fit_samples
from .request import Request
from .table_fits import fit_cdf_table, fit_pdf_table

__all__ = ["Fit", "Request", "Settings", "fit_cdf_table", "fit_pdf_table", "fit_samples"]
