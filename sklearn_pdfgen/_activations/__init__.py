"""The CDFs that neurons use, and finding them by name."""

from .base import Activation, Shape
from .families import ACTIVATIONS, SEARCHED
from .law import Law


def resolve(activation: object) -> Activation:
    """The activation for a name or an object."""
    if isinstance(activation, Activation):
        return activation
    if isinstance(activation, str) and activation in ACTIVATIONS:
        return ACTIVATIONS[activation]
    raise ValueError(
        f"Unknown activation {activation!r}. Give an instance of an Activation subclass, or one of: "
        f"{', '.join(ACTIVATIONS)}."
    )


def saved_form(activation: Activation) -> str | Activation:
    """What a saved model holds: the name of a built-in activation, or the user's own object."""
    return activation.name if isinstance(activation, Law) else activation


def law_of(activation: Activation) -> object:
    """A key that is equal for activations with the same standard CDF, which can be evaluated together."""
    return type(activation) if isinstance(activation, Law) else id(activation)


__all__ = ["ACTIVATIONS", "SEARCHED", "Activation", "Shape", "law_of", "resolve", "saved_form"]
