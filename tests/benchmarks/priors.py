"""How the error depends on the priors: python tests/benchmarks/priors.py [--real] [NAME ...]

Each constant in turn is made a third smaller and half as large again, and the error is printed relative to
that at its present value. The constants were set by trials of this kind, one at a time, and are no joint
optimum. The densities are the standard ones; those in `UNSEEN` stay out of all tuning. With --real the
figure is the gain in the held-out score of every sixth column of columns.py, on which the priors of the
second layer were chosen. All constants take several minutes, so name those that you want.
"""

import argparse
from pkgutil import resolve_name
from unittest import mock

import columns
import numpy as np
from accuracy import errors, ours, row
from densities import SUITE
from joblib import Parallel, delayed

CONSTANTS = {
    "_losses.prior": ["_FREEDOM", "_LOG_SCALE", "_LOG_MARGIN", "_WIDTHS", "_WALLED_WIDTHS", "_SCALE_SCATTER"],
    "_search.candidates": ["_OCCAM", "LEARNED_WALL", "_NOT_NORMAL", "_SECOND_FAMILY", "_NEURON", "_TIED"],
    "_search.blend": ["_TEMPERATURE", "_WORTH"],
    "_search.polya": ["_LEAST_CONCENTRATION", "_SMOOTH", "_PRIOR_NODES", "_FLAT_ROWS"],
}
FACTORS = (2 / 3, 3 / 2)


def synthetic():
    """The mean log of the squared Hellinger error, at 200 rows."""
    return np.mean([np.log(errors(truth, 200, range(4), [ours])) for truth in SUITE.values()])


def real():
    names = [(table, column) for table, listed in columns.COLUMNS.items() for column in listed][::6]
    with mock.patch.object(columns, "METHODS", [ours]):
        return np.mean([score[0, 0] for name in names for score in columns.scores(*name).values()])


def varied(measure, module, name, factor):
    target = f"sklearn_pdfgen.{module}.{name}"
    value = resolve_name(target)
    scaled = {key: factor * v for key, v in value.items()} if isinstance(value, dict) else factor * value
    with mock.patch(target, scaled):
        return measure()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--real", action="store_true")
    arguments = parser.parse_args()
    measure = real if arguments.real else synthetic
    present = measure()
    row("Constant", *(f"times {factor:.2f}" for factor in FACTORS))
    row(*["---"] * (len(FACTORS) + 1))
    for module, names in CONSTANTS.items():
        for name in [name for name in names if name in (arguments.names or names)]:
            figures = Parallel(n_jobs=-1)(delayed(varied)(measure, module, name, f) for f in FACTORS)
            changes = np.subtract(figures, present)
            row(
                name, *(f"{change:+.4f}" if arguments.real else f"{np.exp(change):.3f}" for change in changes)
            )


if __name__ == "__main__":
    main()
