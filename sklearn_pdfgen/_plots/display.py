"""`DistributionDisplay`."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from .._diagnostics.inputs import Samples
from .._joint.distribution import JointDistribution
from .._validation.parameters import check_option
from . import inputs
from .contours import ContourScene, contour_scene
from .scenes import Scene, cdf_scene, pdf_scene, percent, qq_scene, sf_scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELS = {
    "pdf": ("{}", "density"),
    "cdf": ("{}", "cumulative probability"),
    "sf": ("{}", "probability of exceeding"),
    "qq": ("fitted {}", "observed {}"),
}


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

        See Also
        --------
        confidence_band : Limits to draw around the fit.

        Examples
        --------
        >>> import numpy as np
    from numpy.typing import ArrayLike
        >>> from sklearn_pdfgen import DistributionDisplay, MixtureCDFRegressor
        >>> X = np.random.default_rng(0).gamma(2, size=(500, 1))
        >>> display = DistributionDisplay.from_estimator(MixtureCDFRegressor().fit(X), X, kind="sf")
        >>> display.ax_.get_yscale()
        'log'
    """

    def __init__(
        self,
        scene: Scene | ContourScene,
        *,
        kind: str,
        feature_names: list[str],
        data_name: str = "data",
        band: Bunch | None = None,
    ) -> None:
        self.scene, self.kind, self.feature_names = scene, kind, feature_names
        self.data_name, self.band = data_name, band

    @classmethod
    def from_estimator(
        cls,
        model: inputs.Model,
        X: Samples | None = None,
        y: ArrayLike | None = None,
        *,
        kind: str = "pdf",
        sample_weight: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        features: inputs.Features = None,
        band: Bunch | None = None,
        bins: ArrayLike | None = None,
        xscale: str = "auto",
        components: bool = True,
        name: str | None = None,
        ax: "Axes | None" = None,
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
            The display, which keeps its artists.
        """
        check_option(kind, "kind", *inputs.BANDS)
        check_option(xscale, "xscale", "auto", "linear", "log", "asinh")
        distribution, names, columns = inputs.read_model(model, X, features)
        kind = inputs.match_kind(kind, len(columns))
        inputs.check_band(band, kind)
        if X is None and (kind == "qq" or any(given is not None for given in (y, sample_weight, censored))):
            raise ValueError("X is missing. kind='qq', y, sample_weight and censored all need the data.")
        with np.errstate(all="ignore"):
            if isinstance(distribution, JointDistribution):
                rows, weights = inputs.read_rows(model, X, sample_weight, censored, columns)
                contours = contour_scene(distribution, rows, weights, xscale)
                return cls(contours, kind=kind, feature_names=names).plot(ax, name=name, **style)
            observed, points = inputs.read_data(model, X, y, sample_weight, censored, columns[0])
            if kind == "pdf":
                scene = pdf_scene(distribution, observed, xscale, inputs.read_bins(bins), points)
            elif kind == "qq" and observed:
                scene = qq_scene(distribution, observed, xscale)
            else:
                scene = (cdf_scene if kind == "cdf" else sf_scene)(distribution, observed, xscale)
        data_name = "table" if observed and not observed.size else "data"
        if censored is not None and np.any(censored):
            data_name = "data, allowing for censoring"
        display = cls(scene, kind=kind, feature_names=names, data_name=data_name, band=band)
        return display.plot(ax, name=name, components=components, **style)

    def plot(
        self, ax: "Axes | None" = None, *, name: str | None = None, components: bool = True, **style: Any
    ) -> Self:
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
        from . import drawing

        drawing.set_axes(ax, self.scene.x_axis, self.scene.y_axis)
        vars(self).update(line_=None, point_masses_=None, band_=None, contour_=None, components_=[])
        if isinstance(self.scene, ContourScene):
            self.contour_, self.data_ = drawing.draw_contours(ax, self.scene, style)
            labels = self.feature_names
            title = "mass inside" if name is None else f"{name}: mass inside"
            shares = [percent(share) for share in self.scene.shares]
            self.legend_ = drawing.draw_legend(ax, self.contour_.legend_elements()[0], shares, title)
        else:
            self._draw(ax, self.scene, "fit" if name is None else str(name), components, style)
            labels = [label.format(self.feature_names[0]) for label in _LABELS[self.kind]]
        ax.set_xlabel(labels[0], **drawing.PLAIN)
        ax.set_ylabel(labels[1], **drawing.PLAIN)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw(self, ax: "Axes", scene: Scene, name: str, components: bool, style: dict[str, Any]) -> None:
        from . import drawing

        handles, labels = ax.get_legend_handles_labels()
        [line] = ax.plot(*scene.line, **{"label": name, **style})
        off = f", {percent(scene.hidden)} off the axis" if scene.hidden > 1e-9 else ""
        self.line_ = line
        self.data_ = drawing.draw_data(ax, scene, self.data_name + off)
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
