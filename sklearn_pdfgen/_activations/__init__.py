"""The table of activations."""

from . import elementary, flexible, incomplete
from .base import Activation, Shape

ACTIVATIONS: dict[str, Activation] = {
    family.name: family()
    for family in (
        elementary.Normal,
        elementary.Logistic,
        elementary.Laplace,
        elementary.Gumbel,
        elementary.GumbelLeft,
        incomplete.Student,
        elementary.Exponential,
        elementary.Lognormal,
        incomplete.Gamma,
        elementary.Weibull,
        elementary.Loglogistic,
        elementary.Pareto,
        incomplete.GammaMax,
        elementary.WeibullMax,
        elementary.Uniform,
        incomplete.Beta,
        elementary.JohnsonSB,
        flexible.GeneralisedGamma,
        flexible.Burr,
        flexible.SinhArcsinh,
    )
}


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
    return activation.name if type(ACTIVATIONS.get(activation.name)) is type(activation) else activation


def law_of(activation: Activation) -> object:
    """A key that is equal for activations with the same standard CDF, which can be evaluated together."""
    family = type(activation)
    built_in = isinstance(saved_form(activation), str)
    return (family.cdf, family.logpdf, family.tail) if built_in else id(activation)


__all__ = ["ACTIVATIONS", "Activation", "Shape", "law_of", "resolve", "saved_form"]
