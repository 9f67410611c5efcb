"""A fitted model of y given X.

    score(y) = place(X) + unit * residual,

where the stack gives the place, and the shape networks give the residual a mixture of normals for each row.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from .._distribution import Guard, State
from .._distribution.array import DistributionArray
from .._distribution.first_layer import FirstLayer
from .._numerics.blocks import blocks
from .._numerics.normal_mixtures import NormalMixtures
from .._typing import Array
from .design import Design, Views
from .members import Member
from .network import ShapeNetworks
from .stack import Stacking

_FAR = 4.0  # In standard deviations. The networks saw too few rows beyond to know what such an input means.


def summarise(place: Array, disagreements: list[Array], hinted: list[Array]) -> Array:
    """The members' view of each row. Spreads, of which the first hint is one, enter by their logarithms."""
    spreads = [each + 0.1 for each in disagreements] + hinted[:1]  # Trees can agree exactly by chance.
    return np.column_stack([place, *map(np.log, spreads), *hinted[1:]])


class Inputs(NamedTuple):
    """What the shape networks see of a row: the place, the hints of further members, and the columns of X."""

    centres: Array
    scales: Array

    def build(self, summaries: Array, views: Views) -> Array:
        """Of shape (n_rows, n_inputs), with a constant one last."""
        standard = ((summaries - self.centres) / self.scales).clip(-_FAR, _FAR)
        return np.column_stack([standard, views.squashed, np.ones(len(standard))])


class ConditionalModel(NamedTuple):
    first: FirstLayer
    design: Design
    stack: Stacking
    unit: float  # The typical residual, in scores
    hints: list[Member]  # Of the spread, and of the share of point masses
    inputs: Inputs
    networks: ShapeNetworks
    guard: Guard

    @np.errstate(all="ignore")
    def predict(self, X: object, table: Array) -> DistributionArray:
        """The distributions for the rows of X, which `table` holds as numbers."""
        reads_given = self.stack.warp is not None
        parts = []
        for rows in blocks(len(table), max(table.shape[1], 16), least=2000):
            views = self.design.views(table[rows], _safe_indexing(X, rows) if reads_given else None)
            parts.append(self._predict_block(views))
        *mixtures, probabilities = map(np.concatenate, zip(*parts, strict=True))
        return DistributionArray(self.first, NormalMixtures(*mixtures), probabilities)

    def _predict_block(self, views: Views) -> tuple[Array, Array, Array, Array]:
        outputs = [member.predict(views) for member in self.stack.members]
        place, disagreements = self.stack.combine(outputs, len(views.linear))
        hinted = [hint.predict(views)[0] for hint in self.hints]
        summaries = summarise(place, [each / self.unit for each in disagreements], hinted)
        _, shapes = self.networks.forward(self.inputs.build(summaries, views).T)
        weights, means, deviations = (
            field.reshape(-1, len(place)).T
            for field in (
                np.exp(shapes.log_weights + shapes.log_shares[:, :1]),
                place + self.unit * shapes.means,
                self.unit * np.exp(shapes.log_deviations),
            )
        )
        probabilities = np.exp(shapes.log_shares[:, 1:]).mean(axis=0).T
        return weights / weights.sum(axis=1, keepdims=True), means, deviations, probabilities

    def dump(self) -> State:
        """Plain data, but for the scikit-learn regressors."""
        return {
            "first": self.first.dump(),
            "design": self.design._asdict(),
            "stack": self.stack.dump(),
            "unit": self.unit,
            "hints": [hint._asdict() for hint in self.hints],
            "inputs": self.inputs._asdict(),
            "networks": self.networks._asdict(),
            "guard": self.guard._asdict(),
        }

    @classmethod
    def load(cls, saved: State) -> "ConditionalModel":
        return cls(
            FirstLayer.load(saved["first"]),
            Design(**saved["design"]),
            Stacking.load(saved["stack"]),
            saved["unit"],
            [Member(**hint) for hint in saved["hints"]],
            Inputs(**saved["inputs"]),
            ShapeNetworks(**saved["networks"]),
            Guard(**saved["guard"]),
        )
