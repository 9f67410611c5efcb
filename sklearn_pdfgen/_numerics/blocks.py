"""Working through many rows in bounded memory."""

from collections.abc import Iterator

_BLOCK = 2**18  # Numbers in a temporary array, so that it stays in the processor's cache.


def blocks(length: int, cost: int, least: int = 1) -> Iterator[slice]:
    """Slices of `length` rows, each of which needs `cost` numbers."""
    step = max(_BLOCK // cost, least)
    return (slice(start, start + step) for start in range(0, length, step))
