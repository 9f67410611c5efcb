"""What a fitted estimator keeps for its summary."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from .._distribution import Distribution, State
from .._distribution.text import count_names
from .._losses import SquaredError
from .._losses.catalogue import Kind
from .._search import Fit
from .._search.candidates import Candidate
from .._search.training import Trained
from .._typing import Array
from .errors import standard_errors

_MOST_CONTENDERS = 8
_LEAST_SHARE = 1e-4
_FREE_ENDS = ("", " (free end)", " (free ends)")


class Contender(NamedTuple):
    """A network that the search solved."""

    name: str
    share: float  # Of the evidence
    families: tuple[str, ...]  # One for each neuron
    n_parameters: int


class FitRecord:
    """Facts about a fit, as plain data. Those that take work are found when first read, or when saved."""

    def __init__(self, facts: State, pending: tuple[Trained, Distribution] | None = None) -> None:
        self._facts = facts
        self._pending = pending

    @classmethod
    def of(cls, fit: Fit, table: tuple[str, Array, Array] | None = None) -> Self:
        """The record of a fit. For a table of one feature, `table` has its target, its x and its y."""
        facts: State = {"table_error": _largest_error(fit, *table)} if table else {}
        return cls(facts, (fit.trained, fit.distribution) if fit.trained else None)

    def facts(self) -> State:
        """What a saved model holds, and what the constructor takes. A model of format 1 has none."""
        if pending := self._pending:
            with np.errstate(all="ignore"):
                self._facts = self._facts | _findings(*pending, of_samples="table_error" not in self._facts)
            self._pending = None
        return self._facts


def _largest_error(fit: Fit, target: str, x: Array, y: Array) -> float:
    fitted = fit.distribution._on_floats()
    if target == "cdf":  # A jump passes through all of its levels.
        errors = y - np.clip(y, fitted.cdf(np.nextafter(x, -np.inf)), fitted.cdf(x))
    else:
        errors = y - fit.table_scale * fitted.pdf(x)
    return float(np.abs(errors[np.isfinite(errors)]).max(initial=0))


def _findings(trained: Trained, fitted: Distribution, of_samples: bool) -> State:
    findings: State = {"contenders": [tuple(contender) for contender in _contenders(trained)]}
    # The errors of a table's rows, or of an empirical CDF's, are far from independent.
    if of_samples and not isinstance(trained.task.loss, SquaredError):
        candidates = [trained.candidate, *trained.rivals]
        findings["errors"] = standard_errors(trained.task, candidates, fitted.components)
    return findings


def _contenders(trained: Trained) -> list[Contender]:
    """The likeliest structures. One that was solved from several starts counts once, at its best."""
    catalogues = trained.task.catalogues
    best: dict[tuple[int, ...], Candidate] = {}
    for candidate in sorted([trained.candidate, *trained.rivals], key=lambda candidate: candidate.score):
        best.setdefault(candidate.kinds, candidate)
    scores = np.array([candidate.score for candidate in best.values()])
    shares = special.softmax(-scores) if len(best) > 1 else [1.0]
    contenders: list[Contender] = []
    for candidate, share in list(zip(best.values(), shares, strict=True))[:_MOST_CONTENDERS]:
        kinds = [catalogues[0].kinds[index] for index in candidate.kinds]
        # The runner-up is always listed, to show by how much the winner won.
        if share >= _LEAST_SHARE or len(contenders) < 2:
            families = tuple(kind.activation.name for kind in kinds)
            size = trained._replace(candidate=candidate).n_parameters
            contenders.append(Contender(_name(kinds), float(share), families, size))
    return contenders


def _name(kinds: list[Kind]) -> str:
    """Such as "2 normal + gamma (free end)". The same family from zero and from a fitted end are rivals."""
    return count_names(
        kind.activation.name + (" (cured)" if kind.slow else _FREE_ENDS[kind.walls.count(None)])
        for kind in kinds
    )
