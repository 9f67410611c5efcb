"""`to_dict` and `from_dict`: the saved form that joblib holds, in the types of JSON."""

from typing import Self, cast

import numpy as np

from .checks import check_networks
from .network import State
from .saving import Immutable, read_version
from .strict_json import JsonReader, to_json

# What code raises when it is handed plain data of the wrong type or shape.
_MALFORMED = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)


class Portable(Immutable):
    """A distribution that can be written as JSON. A dict names its class, which is a direct subclass."""

    def to_dict(self) -> dict[str, object]:
        """The distribution as plain data, which ``json.dumps`` writes as strict JSON.

        Returns
        -------
        dict
            The state that joblib saves, with its ``"type"`` and ``"format_version"``. The manual's page on
            export gives the format.

        Raises
        ------
        TypeError
            If a neuron has an activation of your own, or a level is not text, a number or a boolean.

        See Also
        --------
        from_dict : The inverse.

        Examples
        --------
        >>> import json
        >>> from sklearn_pdfgen import Distribution, MixtureCDFRegressor
        >>> fitted = MixtureCDFRegressor("normal", 1).fit([[1.2], [2.9], [3.1], [4.8]]).distribution_
        >>> text = json.dumps(fitted.to_dict())
        >>> Distribution.from_dict(json.loads(text)).components == fitted.components
        True
        """
        return {"type": type(self).__name__, **cast(State, to_json(self.__getstate__()))}

    @classmethod
    def from_dict(cls, d: dict[str, object]) -> Self:
        """The distribution that `to_dict` wrote. Loading runs no code from the dict, and imports nothing.

        Parameters
        ----------
        d : dict
            The result of `to_dict`, which may have passed through JSON.

        Returns
        -------
        Distribution or JointDistribution
            Whichever was written. It gives the same results as the original.

        Raises
        ------
        ValueError
            If the dict is malformed, too large, or of a newer format.

        See Also
        --------
        to_dict : The inverse.
        """
        if not isinstance(d, dict):
            raise ValueError(f"from_dict takes a dict; got a {type(d).__name__}. Read text with json.loads.")
        read_version(d)
        classes = {portable.__name__: portable for portable in Portable.__subclasses__()}
        name = d.get("type")
        if not (isinstance(name, str) and name in classes):
            raise ValueError(f'This dict is not a saved distribution: "type" must be one of {list(classes)}.')
        loaded = object.__new__(classes[name])
        try:
            state = cast(State, JsonReader().read({key: d[key] for key in d if key != "type"}))
            with np.errstate(all="ignore"):
                check_networks(state)
                loaded.__setstate__(state)
                loaded._check()
        except _MALFORMED as error:
            reason = f"it lacks the entry {error}" if isinstance(error, KeyError) else str(error)[:300]
            raise ValueError(f"This dict is not a valid {name}: {reason.rstrip('.')}.") from error
        return cast(Self, loaded)

    def _check(self) -> None:
        """Raise a ``ValueError`` unless the restored state is valid. Its networks are checked already."""
        raise NotImplementedError
