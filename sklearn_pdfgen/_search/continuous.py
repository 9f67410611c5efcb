"""The network for the continuous part of a sample: all but its point masses."""

from dataclasses import replace
from functools import partial

from .._distribution import Network
from .._losses import Likelihood, Task
from .._losses.truncated import TruncatedLikelihood
from .._observations.samples import Sample
from .._observations.tables import Table, cdf_targets
from .blend import blend
from .candidates import Candidate
from .export import export
from .request import Request
from .second_layer import SecondLayer
from .tails import restrain
from .training import Trained, retrain, squared, train


def fit_continuous(sample: Sample, request: Request, loss: str) -> tuple[Network, Trained]:
    """The network in the user's units, and its state in training. Call with NumPy's warnings off."""
    evidence = sample.evidence
    assert evidence is not None
    likelihood = (
        Likelihood(evidence.values, evidence.tiled)
        if evidence.windows is None
        else TruncatedLikelihood(evidence)
    )
    column = sample.column
    request = replace(request, counts=column.kind == "discrete" and (column.step, column.lowest) == (1, 0))
    refined = request.refine and request.size is None and request.solver == "lm"
    second = SecondLayer(sample) if refined else None
    if loss == "squared_error" and len(evidence.knots) > 3:
        # An empirical CDF's errors are far from independent, so the likelihood chooses the neurons.
        trained = train(evidence, likelihood, replace(request, solver="lm"))
        # Each knot counts for the share of the rows around it, as each row would.
        weights = evidence.levels[2:] - evidence.levels[:-2] + 1e-9
        table = Table(evidence.knots[1:-1], evidence.levels[1:-1], weights, False)
        targets, error = squared(cdf_targets(table, evidence.bounds))
        trained = retrain(trained, replace(targets, size=evidence.size), error, request)
    else:
        trained = train(
            evidence, likelihood, request, judge=second and partial(_total_score, second, request)
        )
    if trained.rivals and not request.neurons:
        trained = restrain(trained, request)
    blended = trained.candidate if request.size else blend(trained.task, [trained.candidate, *trained.rivals])
    network = export(trained.task, blended, request, soften=True)
    if second:
        network, freedom = second.add_to(network)
        trained = trained._replace(second_layer_parameters=round(freedom))
    return network, trained


def _total_score(
    second: SecondLayer, request: Request, task: Task, candidate: Candidate
) -> tuple[float, bool]:
    """A candidate's score on the fine cells, with a second layer if it needs one; and whether it does."""
    fit, gain = second.log_evidence(export(task, candidate, request, soften=True))
    return candidate.score - candidate.loss - fit - max(gain, 0), gain > 0
