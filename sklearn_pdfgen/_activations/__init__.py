"""The CDFs that neurons use, and finding them by name."""

from .base import Activation, Shape
from .families import ACTIVATIONS, SEARCHED
from .law import Law

_MOST_SHAPES = 2  # A neuron in training has two slots for them.


def _check_declaration(activation: Activation) -> None:
    """Refuse the attributes of a user's subclass that no neuron can have."""
    name = type(activation).__name__
    if activation.walls not in (0, 1, 2):
        raise ValueError(f"{name}.walls must be 0, 1 or 2; got {activation.walls!r}.")
    try:
        valid = all(Shape(*shape).typical > 0 for shape in activation.shapes)
    except TypeError:
        valid = False
    if not valid:
        raise ValueError(
            f"{name}.shapes must hold pairs of a name and a positive typical value, such as "
            f'(("c", 1.0),); got {activation.shapes!r}.'
        )
    if len(activation.shapes) > _MOST_SHAPES:
        raise ValueError(
            f"{name} has {len(activation.shapes)} shapes, but an activation can have at most {_MOST_SHAPES}, "
            "beside its loc and scale. Hold the others fixed, as attributes of the class."
        )


def resolve(activation: object) -> Activation:
    """The activation for a name or an object."""
    if isinstance(activation, Activation):
        _check_declaration(activation)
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
