"""`DistributionDisplay`."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._diagnostics.inputs import (
    as_intervals,
    check_model,
    read_columns,
    read_samples,
    require_what_was_fitted,
)
from .._distribution import Distribution
from .._joint.distribution import JointDistribution, by_name
from .._observations.intervals import Intervals
from .._typing import Array
from .._validation.arrays import read_vector, read_weights
from .._validation.parameters import check_number, check_option
from . import drawing
from .contours import Contours, contour_scene
from .observed import Observed
from .scenes import Points, Scene, cdf_scene, pdf_scene, percent, qq_scene, sf_scene

_MAX_BINS = 10_000
_Y_LABELS = {"pdf": "density", "cdf": "cumulative probability", "sf": "probability of exceeding"}


class DistributionDisplay:
    """A fitted distribution beside its data. Make one with `from_estimator`; it needs matplotlib.

    Parameters
    ----------
    scene : object
        What `from_estimator` computed; for internal use.
    kind : {"pdf", "cdf", "sf", "qq", "contour"}
        The kind of plot.
    feature_names : list of str
        The name of each feature that is shown.
    data_name : str, default="data"
        The legend's entry for the data.
    band : Bunch, optional
        A result of `confidence_band`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes that were drawn on.
    figure_ : matplotlib Figure
        Their figure.
    line_ : Line2D or None
        The fitted curve; for "qq", the diagonal.
    data_ : Artist or None
        The histogram, the empirical curve or the points.
    components_ : list of Line2D
        For "pdf", the parts of up to eight neurons, heaviest first.
    point_masses_ : LineCollection or None
        For "pdf", their stems.
    band_ : PolyCollection or None
        The confidence band.
    contour_ : ContourSet or None
        For two features, the contours.
    legend_ : Legend
        The legend.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pdfgen import DistributionDisplay, MixtureCDFRegressor
    >>> X = np.random.default_rng(0).gamma(2, size=(500, 1))
    >>> display = DistributionDisplay.from_estimator(MixtureCDFRegressor().fit(X), X, kind="sf")
    >>> display.ax_.get_yscale()
    'log'
    """

    def __init__(
        self,
        scene: Scene | Contours,
        *,
        kind: str,
        feature_names: list[str],
        data_name: str = "data",
        band: Any = None,
    ) -> None:
        self.scene, self.kind, self.feature_names = scene, kind, feature_names
        self.data_name, self.band = data_name, band

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        kind: str = "pdf",
        sample_weight: Any = None,
        censored: Any = None,
        features: Any = None,
        band: Any = None,
        bins: Any = None,
        xscale: str = "auto",
        components: bool = True,
        name: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Self:
        """Compute a plot, and draw it.

        Parameters
        ----------
        model : MixtureCDFRegressor, Distribution or JointDistribution
            A fitted model, or a distribution.
        X : array-like of shape (n_samples, n_features), or Intervals, optional
            Samples, or the points of a table. They need not be those that were fitted.
        y : array-like of shape (n_samples,), optional
            The table's values. A model of samples ignores y, as its ``score`` does.
        kind : {"pdf", "cdf", "sf", "qq", "contour"}, default="pdf"
            The density over a histogram; the CDF over the empirical one; the upper tail on a log scale; or
            the data's quantiles against the fit's. For two features, "pdf" and "contour" both draw contours
            of the density.
        sample_weight, censored : array-like of shape (n_samples,), optional
            As in `MixtureCDFRegressor.fit`, and required with samples if the model was fitted with them.
        features : int, str, or a list of one or two, optional
            For a model of several features, those whose marginal distribution is shown.
        band : Bunch, optional
            A result of `confidence_band`: of "pdf" for a density, of "ppf" for "qq", and of "cdf", "sf" or
            "ppf" for the other two kinds.
        bins : int or array-like, optional
            About how many bars the histogram has, or their edges.
        xscale : {"auto", "linear", "log", "asinh"}, default="auto"
            The scale of the values. "auto" bends the axis for heavy tails; a density is then on a log scale.
        components : bool, default=True
            Whether a density is drawn with the part of each neuron.
        name : str, optional
            The legend's entry for the fit.
        ax : matplotlib Axes, optional
            Where to draw. The default is a new figure.
        **style
            Passed to matplotlib's ``plot`` for the fitted line, or to ``contour``.

        Returns
        -------
        DistributionDisplay
        """
        check_option(kind, "kind", *drawing.BANDS)
        check_option(xscale, "xscale", "auto", "linear", "log", "asinh")
        distribution, names, columns = _read_model(model, X, features)
        kind = _match_kind(kind, len(columns))
        _check_band(band, kind)
        if X is None and (kind == "qq" or any(given is not None for given in (y, sample_weight, censored))):
            raise ValueError("X is missing. kind='qq', y, sample_weight and censored all need the data.")
        scene: Scene | Contours
        with np.errstate(all="ignore"):
            if kind == "contour":
                scene = contour_scene(
                    distribution, *_read_rows(model, X, sample_weight, censored, columns), xscale
                )
                return cls(scene, kind=kind, feature_names=names).plot(ax, name=name, **style)
            observed, points = _read_data(model, X, y, sample_weight, censored, columns[0])
            if kind == "pdf":
                scene = pdf_scene(distribution, observed, xscale, _read_bins(bins), points)
            elif kind == "qq" and observed:
                scene = qq_scene(distribution, observed, xscale)
            else:
                scene = (cdf_scene if kind == "cdf" else sf_scene)(distribution, observed, xscale)
        data_name = "table" if observed and not observed.size else "data"
        if censored is not None and np.any(censored):
            data_name = "data, allowing for censoring"
        display = cls(scene, kind=kind, feature_names=names, data_name=data_name, band=band)
        return display.plot(ax, name=name, components=components, **style)

    def plot(self, ax: Any = None, *, name: str | None = None, components: bool = True, **style: Any) -> Self:
        """Draw again, without computing anything. The arguments are those of `from_estimator`.

        Returns
        -------
        self
        """
        if ax is None:
            try:
                import matplotlib.pyplot as plt
            except ImportError as error:
                raise ImportError("Plots need matplotlib: pip install matplotlib.") from error
            ax = plt.subplots(layout="constrained")[1]
        drawing.set_axes(ax, self.scene.x_axis, self.scene.y_axis)
        self.line_ = self.data_ = self.point_masses_ = self.band_ = self.contour_ = None
        self.components_: list[Any] = []
        if isinstance(self.scene, Contours):
            self.contour_, self.data_ = drawing.draw_contours(ax, self.scene, style)
            labels = self.feature_names
            title = "mass inside" if name is None else f"{name}: mass inside"
            shares = [percent(share) for share in self.scene.shares]
            self.legend_ = drawing.draw_legend(ax, self.contour_.legend_elements()[0], shares, title)
        else:
            self._draw(ax, self.scene, "fit" if name is None else str(name), components, style)
            feature = self.feature_names[0]
            labels = (
                [feature, _Y_LABELS[self.kind]]
                if self.kind != "qq"
                else [f"fitted {feature}", f"observed {feature}"]
            )
        ax.set_xlabel(labels[0], **drawing.PLAIN)
        ax.set_ylabel(labels[1], **drawing.PLAIN)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw(self, ax: Any, scene: Scene, name: str, components: bool, style: dict[str, Any]) -> None:
        handles, labels = ax.get_legend_handles_labels()
        [line] = ax.plot(*scene.line, **{"label": name, **style})
        off = f", {percent(scene.hidden)} off the axis" if scene.hidden > 1e-9 else ""
        self.line_, self.data_ = line, drawing.draw_data(ax, scene, self.data_name + off)
        self.components_ = drawing.draw_components(ax, scene) if components else []
        self.point_masses_ = drawing.draw_masses(ax, scene, line.get_color())
        if self.band is not None:
            self.band_ = drawing.draw_band(ax, scene, self.kind, self.band, line.get_color())
        if self.data_ is not None and self.data_.get_label() in labels:
            self.data_.set_label("")  # Several fits over the same data list them once.
        for artist in (self.data_, line, self.band_, *self.components_, self.point_masses_):
            if artist is not None and artist.get_label():
                handles.append(artist)
                labels.append(artist.get_label())
        self.legend_ = drawing.draw_legend(ax, handles, labels)


def _read_model(model: Any, X: Any, features: Any) -> tuple[Any, list[str], list[int]]:
    """The distribution of the chosen features, their names, and their places."""
    distribution = model
    if not isinstance(model, Distribution | JointDistribution):
        check_is_fitted(check_model(model))
        distribution = model.distribution_
    count = _count_features(model)
    known = getattr(model, "feature_names_in_", getattr(X, "columns", [getattr(X, "name", None)]))
    if isinstance(model, JointDistribution) and all(isinstance(name, str) for name in model.features):
        known = model.features
    names = ["x"] if count == 1 else [f"x{k}" for k in range(count)]
    if len(known) == count and all(isinstance(name, str) for name in known):
        names = list(known)
    chosen = list(range(count)) if features is None else list(features) if np.ndim(features) else [features]
    columns = [names.index(k) if isinstance(k, str) and k in names else k for k in chosen]
    valid = all(isinstance(k, Integral) and 0 <= int(k) < count for k in columns)
    if not (valid and len(set(columns)) == len(columns) in (1, 2)):
        raise ValueError(
            f"A plot shows one or two features, so features must name that many of {names}, or give their "
            f"positions; got {features!r}."
        )
    return distribution.marginal(columns) if count > 1 else distribution, [names[k] for k in columns], columns


def _count_features(model: Any) -> int:
    return (
        len(model.features) if isinstance(model, JointDistribution) else getattr(model, "n_features_in_", 1)
    )


def _match_kind(kind: str, n_features: int) -> str:
    if n_features == 2 and kind not in ("pdf", "contour"):
        raise ValueError(f"kind={kind!r} shows one feature. Choose it with features=.")
    if n_features == 1 and kind == "contour":
        raise ValueError("kind='contour' shows two features, and there is one. Use kind='pdf'.")
    return "contour" if n_features == 2 else kind


def _check_band(band: Any, kind: str) -> None:
    if band is None:
        return
    if not all(hasattr(band, name) for name in ("at", "low", "high", "estimate", "method", "level")):
        raise TypeError(f"band must be a result of confidence_band; got {type(band).__name__}.")
    if band.method not in drawing.BANDS[kind]:
        suited = " or ".join(f"a band of method={method!r}" for method in drawing.BANDS[kind]) or "no band"
        raise ValueError(f"kind={kind!r} draws {suited}; got one of method={band.method!r}.")


def _read_bins(bins: Any) -> int | Array | None:
    if np.ndim(bins) == 0:
        return None if bins is None else check_number(bins, "bins, unless edges,", 1, _MAX_BINS, whole=True)
    edges = read_vector(bins, "bins")
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError("bins must be a number of bars, or two or more increasing edges.")
    return edges


def _read_rows(model: Any, X: Any, weights: Any, censored: Any, columns: list[int]) -> tuple[Any, Any]:
    """The chosen columns of samples of several features, and the weights."""
    if X is None:
        return None, None
    if censored is not None or isinstance(X, Intervals):
        raise ValueError("censored and Intervals apply to one feature; this model has several.")
    if getattr(model, "target_", "samples") != "samples":
        raise ValueError("A table of several features cannot be drawn beside the fit. Leave X and y out.")
    require_what_was_fitted(model, weights, None)
    X = read_columns(model, by_name(X, model.features) if isinstance(model, JointDistribution) else X)
    if X.shape[1] != _count_features(model):
        raise ValueError(f"X has {X.shape[1]} features, but the distribution has {_count_features(model)}.")
    return X[:, columns], read_weights(weights, len(X))


def _read_data(
    model: Any, X: Any, y: Any, weights: Any, censored: Any, column: int
) -> tuple[Observed | None, Points | None]:
    """The data of one feature; and for a density table, its rows in the scale of the fit."""
    if X is None:
        return None, None
    target = getattr(model, "target_", "samples" if y is None else "cdf")
    step = float(np.broadcast_to(getattr(model, "resolution_", 0.0), _count_features(model))[column])
    if _count_features(model) > 1:
        X, weights = _read_rows(model, X, weights, censored, [column])
        return Observed.of_samples(as_intervals(X[:, 0], weights, None), step), None
    if target == "samples" or isinstance(X, Intervals):
        return Observed.of_samples(read_samples(model, X, weights, censored), step), None
    if y is None:
        raise ValueError(
            "This model was fitted to a table, so pass its y with X. To draw samples beside it, pass "
            "model.distribution_ in its place."
        )
    if censored is not None:
        raise ValueError("censored applies to samples of one feature, not to a table.")
    x = read_vector(read_columns(model, X), "X")
    y, weights = read_vector(y, "y", len(x)), read_weights(weights, len(x))
    table = Observed.of_table(*(values[weights > 0] for values in (x, y, weights)))
    if target == "cdf":
        return table, None
    # Densities fix the CDF only up to the mass before the first row, which is taken from the fit.
    density = table.cdf / model._table_scale
    areas = np.diff(table.x) * (density[1:] + density[:-1]) / 2
    cdf = model.distribution_.cdf(table.x[0]) + np.append(0, np.cumsum(areas))
    return Observed(table.x, cdf, edges=table.x), (table.x, density)
