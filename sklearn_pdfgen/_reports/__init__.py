"""What a fit read and found, as a report to sign off."""

from .record import FitRecord
from .summary import FitSummary

__all__ = ["FitRecord", "FitSummary"]
