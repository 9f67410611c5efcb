"""Checking `MixtureCDFRegressor`'s parameters, and turning them into settings for each feature."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._activations import Activation, resolve
from .._observations.evidence import UNBOUNDED, Bounds
from .._search import Request, Settings
from .._validation.parameters import check_number, check_option, check_verbose, is_auto

MAX_NEURONS = 256
MAX_LAYERS = 8

Pair: TypeAlias = Sequence[float | None] | None
ActivationsLike: TypeAlias = str | Activation | Sequence[str | Activation]
BoundsLike: TypeAlias = Pair | Sequence[Pair]
ResolutionLike: TypeAlias = str | float | Sequence[str | float]


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _activations(given: Any) -> tuple[Activation, ...] | None:
    if is_auto(given):
        return None
    activations = tuple(map(resolve, given if _is_sequence(given) else [given]))
    if not activations:
        raise ValueError("activations is empty. Name at least one, or use 'auto'.")
    return activations


def _pair(given: Any) -> Bounds:
    if given is None:
        return UNBOUNDED
    if _is_sequence(given) and len(given) == 2 and all(end is None or isinstance(end, Real) for end in given):
        low, high = (
            float(default if end is None else end) for end, default in zip(given, UNBOUNDED, strict=True)
        )
        if low < high:
            return low, high
    raise ValueError(f"bounds must be (low, high) with low < high, where either may be None; got {given!r}.")


def _step(given: Any) -> float | None:
    return None if is_auto(given) else check_number(given, "resolution, unless 'auto',", 0)


def _per_feature(values: Any, name: str, n_features: int) -> list[Any]:
    if len(values) != n_features:
        raise ValueError(f"{name} has {len(values)} entries for {n_features} features. Give one for each.")
    return list(values)


def read_settings(model: Any, n_features: int) -> list[Settings]:
    """The settings of each feature."""
    size = model.n_components
    request = Request(
        _activations(model.activations),
        None
        if is_auto(size)
        else check_number(size, "n_components, unless 'auto',", 1, MAX_NEURONS, whole=True),
        check_number(model.n_layers, "n_layers", 1, MAX_LAYERS, whole=True),
        check_option(model.solver, "solver", "auto", "lm", "gd").replace("auto", "lm"),
        check_number(model.learning_rate, "learning_rate", 1e-300),
        check_number(model.max_iter, "max_iter", 1, whole=True),
        check_number(model.tol, "tol", 0),
        check_verbose(model.verbose),
    )
    loss = check_option(model.loss, "loss", "auto", "squared_error", "likelihood")
    if (
        check_option(model.target, "target", "auto", "samples", "cdf", "pdf") == "pdf"
        and loss == "likelihood"
    ):
        raise ValueError("target='pdf' is fitted by squared error. Leave loss at 'auto'.")
    if model.point_masses is not False and not is_auto(model.point_masses):
        raise ValueError(f"point_masses must be 'auto' or False; got {model.point_masses!r}.")
    bounds, steps = model.bounds, model.resolution
    nested = _is_sequence(bounds) and (
        any(map(_is_sequence, bounds))
        or (len(bounds) != 2 and len(bounds) == n_features and all(b is None for b in bounds))
    )
    pairs = _per_feature(bounds, "bounds", n_features) if nested else [bounds] * n_features
    steps = _per_feature(steps, "resolution", n_features) if _is_sequence(steps) else [steps] * n_features
    return [
        Settings(request, loss, _pair(pair), _step(step), model.point_masses is not False)
        for pair, step in zip(pairs, steps, strict=True)
    ]
