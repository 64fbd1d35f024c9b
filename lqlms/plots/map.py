"""The map over q and μ: time to converge, floor, and where the filter is unstable."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from bokeh.models import (
    BasicTicker,
    ColorBar,
    ColumnDataSource,
    CustomJSTickFormatter,
    FixedTicker,
    HoverTool,
    LinearColorMapper,
    LogColorMapper,
    LogTicker,
    Range1d,
)
from bokeh.palettes import Viridis256

from lqlms.comparison import decibels
from lqlms.plots.sources import write
from lqlms.plots.style import GREY, INK, YOURS, new_figure, set_range
from lqlms.rules.lq import format_exponent

if TYPE_CHECKING:
    import pandas as pd

UNSTABLE = "#C0392B"
UNSETTLED = f"{GREY}55"
_EDGES = ("left", "right", "bottom", "top")
_COLUMNS = (*_EDGES, "time", "floor_db", "strength", "q_text", "mu_text", "time_text", "floor_text")


class MapPlot:
    """Two heat maps of a `sweep` over `q` and `mu`, with a column for each of the rising `exponents`."""

    def __init__(self, exponents: Sequence[float], **options: Any) -> None:
        self.exponents, self._steps = list(exponents), np.ones(1)
        self.cells = ColumnDataSource({name: [] for name in _COLUMNS}, name="map cells")
        self._diverged = ColumnDataSource({name: [] for name in _COLUMNS}, name="map diverged")
        self._limit, self._matched, self._marker = (
            ColumnDataSource({"x": [], "mu": []}, name=f"map {name}")
            for name in ("limit", "matched", "marker")
        )
        palette = Viridis256[::-1]
        self._times = LogColorMapper(palette, low=10, high=1000, nan_color=UNSETTLED)
        self._floors = LinearColorMapper(palette, low=-30, high=0, nan_color=UNSETTLED)
        ranges = {"x_range": Range1d(-0.5, len(exponents) - 0.5), "y_range": Range1d(0.01, 2)}
        options = {"height": 440, "y_axis_type": "log", **ranges} | options
        self.time = self._heat_map("Iterations to converge", "time", self._times, 1, options)
        self.floor = self._heat_map("Floor: excess MSE in dB", "floor_db", self._floors, "strength", options)

    def _heat_map(self, title: str, column: str, colours: Any, alpha: Any, options: dict[str, Any]) -> Any:
        plot = new_figure(title, "q", "Step size μ", **options)
        plot.grid.visible = False
        plot.xaxis.ticker = FixedTicker(ticks=list(range(len(self.exponents))))
        plot.xaxis.major_label_overrides = dict(enumerate(map(format_exponent, self.exponents)))
        plain = CustomJSTickFormatter(code="return String(Number(tick.toPrecision(3)))")
        plot.yaxis.update(ticker=FixedTicker(ticks=_one_two_five(-6, 1)), formatter=plain)
        edges, outline = {edge: edge for edge in _EDGES}, {"line_color": None, "hover_line_color": INK}
        fill = {"field": column, "transform": colours}
        cells = plot.quad(**edges, source=self.cells, fill_color=fill, fill_alpha=alpha, **outline)
        diverged = plot.quad(
            **edges, source=self._diverged, fill_color=UNSTABLE, fill_alpha=0.25, hatch_pattern="/",
            hatch_color=UNSTABLE, hatch_alpha=0.7, hatch_scale=8, **outline,
        )  # fmt: skip
        for source, colour, dash in (self._limit, UNSTABLE, "solid"), (self._matched, "#1b1b1b", "dashed"):
            plot.line("x", "mu", source=source, color="white", line_width=4.5, alpha=0.85)
            plot.line("x", "mu", source=source, color=colour, line_width=2, line_dash=dash)
        plot.scatter("x", "mu", source=self._marker, size=14, color=YOURS, line_color="white", line_width=2)
        tooltips = [
            ("q", "@q_text"),
            ("μ", "@mu_text"),
            ("converges", "@time_text"),
            ("floor", "@floor_text"),
        ]
        plot.add_tools(HoverTool(renderers=[cells, diverged], tooltips=tooltips))
        ticker = LogTicker(mantissas=[1, 2, 5]) if colours is self._times else BasicTicker()
        bar = ColorBar(color_mapper=colours, ticker=ticker, formatter=plain, width=10, padding=4)
        bar.update(background_fill_alpha=0, major_tick_line_color=None, major_label_text_color=INK)
        plot.add_layout(bar, "right")
        return plot

    def set_steps(self, steps: Sequence[float]) -> np.ndarray:
        """Fit the μ axis to a row for each step, and give the rows' borders."""
        self._steps = np.unique(steps)
        logs = np.log(self._steps)
        half = np.diff(logs).mean() / 2 if len(logs) > 1 else 0.2
        borders = np.exp([logs[0] - half, *(logs[1:] + logs[:-1]) / 2, logs[-1] + half])
        set_range(self.time.y_range, float(borders[0]), float(borders[-1]))
        return borders

    def show(self, table: "pd.DataFrame") -> None:
        """Draw a sweep, or the columns of it that are done. Its steps are about evenly spaced in log μ."""
        borders = self.set_steps(table["mu"])
        row, x = np.searchsorted(self._steps, table["mu"]), np.searchsorted(self.exponents, table["q"])
        settled = table["settled"].to_numpy()
        diverged = ((table["diverged"] > 0) | table["growing"]).to_numpy()
        columns = {
            "left": x - 0.5, "right": x + 0.5, "bottom": borders[row], "top": borders[row + 1],
            "time": table["time"].clip(lower=1), "floor_db": table["floor_db"],
            "strength": np.where(settled, 1, 0.4),
            "q_text": table["q"].map(format_exponent), "mu_text": table["mu"].map("{:g}".format),
            "time_text": [*map(_time_text, table["time"], diverged)],
            "floor_text": [*map(_floor_text, table["floor"], settled)],
        }  # fmt: skip
        for source, kept in (self.cells, ~diverged), (self._diverged, diverged):
            write(source, {name: np.asarray(column)[kept] for name, column in columns.items()})
        times = table["time"][settled].clip(lower=1)
        floors = table["floor_db"][settled if settled.any() else ~diverged].dropna()
        if len(times):
            self._times.update(low=times.quantile(0.05), high=max(times.max(), 2 * times.quantile(0.05)))
        if len(floors):
            self._floors.update(low=floors.min(), high=max(floors.quantile(0.95), floors.min() + 3))

    def show_limits(self, limits: Sequence[float]) -> None:
        """The step limit at each exponent, or at none. A limit of 0 runs off the bottom."""
        write(self._limit, {"x": np.arange(len(limits)), "mu": np.maximum(limits, self._steps[0] / 100)})

    def show_matched(self, steps: Sequence[float]) -> None:
        """The steps that end at one floor, at each exponent or at none. NaN leaves a gap."""
        write(self._matched, {"x": np.arange(len(steps)), "mu": np.array(steps, float)})

    def mark(self, point: tuple[float, float] | None) -> None:
        """Put the dot at (q, μ), or take it away."""
        places = np.arange(len(self.exponents)), -1 / np.array(self.exponents)
        x = [float(np.interp(-1 / point[0], places[1], places[0]))] if point else []
        write(self._marker, {"x": x, "mu": [point[1]] if point else []})

    def point_at(self, x: float, y: float) -> tuple[float, float]:
        """The q and μ of the cell nearest to a position on either figure."""
        column = min(max(round(x), 0), len(self.exponents) - 1)
        return self.exponents[column], float(self._steps[np.argmin(np.abs(np.log(self._steps / y)))])


def _one_two_five(first: int, stop: int) -> list[float]:
    return [digit * 10.0**power for power in range(first, stop) for digit in (1, 2, 5)]


def _time_text(time: float, diverged: bool) -> str:
    if math.isnan(time):
        return "never: it diverges or keeps growing" if diverged else "not within this run"
    return f"after {time:,.0f} iterations"


def _floor_text(floor: float, settled: bool) -> str:
    return "none" if math.isnan(floor) else decibels(floor) + ("" if settled else " when the run ends")
