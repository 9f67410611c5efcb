"""The warnings that the package raises."""


class IgnoredTargetWarning(UserWarning):
    """``y`` cannot be cumulative probabilities, so the rows were fitted as samples."""


class ExtrapolationWarning(UserWarning):
    """A result rests on a region where there were no data."""
