"""Putting computed scenes on matplotlib axes. Only a call that draws imports this module."""

from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.contour import ContourSet
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType
from sklearn.utils import Bunch

from .axis import PlotAxis
from .contours import ContourScene
from .scenes import Scene, percent

# Column names and labels may hold dollar signs and backslashes.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_DATA = "0.3"
_TALLEST_STEM = 0.8  # Of the height of the axes.
_FULL_STEM = 0.1  # A lesser probability never gets a stem of full height.
_LABELLED_MASSES = 3
_LABEL_ROOM = 0.12  # Of the width of the axes.


def set_axes(ax: Axes, x_axis: PlotAxis, y_axis: PlotAxis) -> None:
    """Set scales and limits. Axes that already hold a plot keep their scales, and only grow."""
    for name, axis in (("x", x_axis), ("y", y_axis)):
        low, high = axis.low, axis.high
        if not ax.has_data():
            options = {"linear_width": axis.width} if axis.scale == "asinh" else {}
            getattr(ax, f"set_{name}scale")(axis.scale, **options)
            _set_ticks(getattr(ax, f"{name}axis"), axis)
        else:
            before = getattr(ax, f"get_{name}lim")()
            fits = low > 0 or getattr(ax, f"get_{name}scale")() != "log"
            low, high = min(low, *before) if fits else min(before), max(high, *before)
        getattr(ax, f"set_{name}lim")(low, high)


def _set_ticks(ruler: Axis, axis: PlotAxis) -> None:
    """Ticks whose labels stay apart in a small panel."""
    if axis.scale == "linear" or (axis.scale == "log" and axis.high < 10 * axis.low):
        ruler.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
        ruler.set_major_formatter(ticker.ScalarFormatter())
        ruler.set_ticks([], minor=True)
    elif axis.scale == "asinh":
        _set_powers(ruler, axis)


def _set_powers(ruler: Axis, axis: PlotAxis) -> None:
    """Zero and powers of ten. matplotlib's own choice piles labels up around zero."""
    reach = np.ptp(axis.forward(np.array([axis.low, axis.high])))
    first = float(np.ceil(np.log10(axis.inverse(reach / 14))))
    powers = 10.0 ** np.arange(first, np.log10(max(-axis.low, axis.high)), np.ceil(reach / 20))
    ticks = np.r_[-powers[::-1], 0.0, powers]
    if axis.holds(ticks).sum() > 2:
        ruler.set_ticks(ticks[axis.holds(ticks)])
        ruler.set_ticks([], minor=True)
        ruler.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "\N{MINUS SIGN}"))


def draw_data(ax: Axes, scene: Scene, label: str) -> Artist | None:
    if scene.data is None:
        return None
    x, y = scene.data
    if scene.data_style == "bars":
        return ax.stairs(y, x, fill=True, color="0.84", label=label, zorder=0.5)
    if scene.data_style == "line":
        return ax.plot(x, y, color=_DATA, linewidth=1, label=label, zorder=2.1)[0]
    return ax.plot(x, y, "o", color=_DATA, markersize=4 if len(x) < 60 else 2.5, label=label, zorder=2.1)[0]


def draw_components(ax: Axes, scene: Scene) -> list[Line2D]:
    return [
        ax.plot(scene.line[0], y, "--", linewidth=1, label=label, zorder=1.9)[0]
        for label, y in scene.components
    ]


def draw_masses(ax: Axes, scene: Scene, color: ColorType) -> Artist | None:
    """Stems in proportion to probability, as an axis of density cannot show it; the tallest are labelled."""
    values, shares = (column[scene.x_axis.holds(scene.masses[0])] for column in scene.masses)
    if not len(values):
        return None
    heights = _TALLEST_STEM * shares / max(shares.max(), _FULL_STEM)
    frame = ax.get_xaxis_transform()
    label = f"{len(values)} point masses, {percent(shares.sum())} in all" if len(values) > 1 else "point mass"
    width = 2 if len(values) < 10 else 1
    stems = ax.vlines(values, 0, heights, transform=frame, color=color, lw=width, alpha=0.6, label=label)
    ax.plot(values, heights, "o", transform=frame, color=color, ms=2 * width, scalex=False, scaley=False)
    places = (frame + ax.transAxes.inverted()).transform(np.column_stack([values, heights]))
    taken: list[int] = []
    for k in np.argsort(-shares)[:_LABELLED_MASSES]:
        if shares[k] > shares.max() / 10 and all(
            (np.abs(places[k] - places[j]) > (2 * _LABEL_ROOM, _LABEL_ROOM / 2)).any() for j in taken
        ):
            taken.append(k)
            side = 1 if places[k, 0] < 1 - 2 * _LABEL_ROOM else -1
            ax.annotate(
                f"{percent(shares[k])} at {values[k]:.10g}",
                (values[k], heights[k]),
                (4 * side, 3),
                xycoords=frame,
                textcoords="offset points",
                horizontalalignment="left" if side > 0 else "right",
                fontsize="small",
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1},
            )
    return stems


def draw_band(ax: Axes, scene: Scene, kind: str, band: Bunch, color: ColorType) -> Artist | None:
    order = np.argsort(np.atleast_1d(band.at))
    at, low, high, estimate = (np.atleast_1d(band[name])[order] for name in ("at", "low", "high", "estimate"))
    style: dict[str, Any] = {
        "color": color,
        "alpha": 0.25,
        "linewidth": 0,
        "label": f"{100 * band.level:g}% band",
    }
    if kind == "qq":
        return ax.fill_between(estimate, low, high, **style)
    if band.method == "ppf":
        return ax.fill_betweenx(at if kind == "cdf" else 1 - at, low, high, **style)
    if band.method != kind:
        low, high = 1 - high, 1 - low
    smooth = ~np.isin(at, scene.masses[0])
    return ax.fill_between(at[smooth], low[smooth], high[smooth], **style)


def draw_contours(ax: Axes, scene: ContourScene, style: dict[str, Any]) -> tuple[ContourSet, Artist | None]:
    """The contour set and the data's markers."""
    points = None
    if scene.data is not None and scene.sizes is not None:
        x, y = scene.data.T
        area = np.clip(3000 / len(scene.data), 3, 12) * scene.sizes.clip(max=30)
        points = ax.scatter(x, y, area, color="0.55", linewidths=0, alpha=0.7, label="data")
    if not {"colors", "cmap"} & style.keys():
        style = {"colors": colormaps["viridis"](np.linspace(0.8, 0, len(scene.levels))), **style}
    return ax.contour(scene.x, scene.y, scene.density, scene.levels, **style), points


def draw_legend(ax: Axes, handles: list[Artist], labels: list[str], title: str | None = None) -> Legend:
    # Labels are set afterwards, as matplotlib 3.9 drops any that starts with an underscore.
    legend = ax.legend(handles, ["?"] * len(labels), fontsize="small", title=title, title_fontsize="small")
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    for text in (*legend.get_texts(), legend.get_title()):
        text.set(**PLAIN)
    return legend
