"""The floor against the weights' word length: how many bits are enough."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from bokeh.models import Range1d

from lqlms.plots.sketch import Sketch
from lqlms.plots.style import BLUE, GREY, YOURS, new_figure, set_range

_NAMES = {"nearest": "rounded", "floor": "truncated"}
_WORST, _BEST = 60.0, -20.0  # dB


class WordLengthPlot(Sketch):
    """`options` go to the figure."""

    def __init__(self, **options: Any) -> None:
        ranges = {"x_range": Range1d(0, 1), "y_range": Range1d(0, 1)}
        labels = "How many bits are enough?", "Weight bits", "Floor above floating point (dB)"
        super().__init__(new_figure(*labels, **ranges | options), "word_length")

    def show(
        self,
        lengths: Sequence[int],
        floors: Mapping[str, np.ndarray],
        floating: float,
        bits: int,
        rounding: str,
    ) -> None:
        """`floors` has a floor at each length for each kind of rounding. `bits` and `rounding` stand out."""
        with np.errstate(divide="ignore", invalid="ignore"):
            losses = {
                kind: np.clip(np.nan_to_num(10 * np.log10(values / floating)), _BEST, _WORST)
                for kind, values in floors.items()
            }
        every = np.concatenate(list(losses.values()))
        low, high = 5 * np.floor(min(every.min(), 0) / 5 - 0.2), 5 * np.ceil(max(every.max(), 5) / 5 + 0.2)
        with self.redrawn():
            self.line([(lengths[0] - 1, 0), (lengths[-1] + 1, 0)], BLUE, 1.4)
            self.line([(bits, low), (bits, high)], YOURS, 1, dash="dashed")
            for row, (kind, loss) in enumerate(losses.items()):
                colour, points = YOURS if kind == rounding else GREY, np.column_stack([lengths, loss])
                self.line(points, colour, 2, name=kind)
                for point in points:
                    self.mark(point, colour, 5)
                self.text(
                    (lengths[-1], high - (high - low) * (0.18 - 0.1 * row)),
                    _NAMES[kind],
                    colour,
                    "center_right",
                )
        set_range(self.figure.x_range, lengths[0] - 0.5, lengths[-1] + 0.5)
        set_range(self.figure.y_range, float(low), float(high))
        self.figure.axis.visible = self.figure.grid.visible = True

    def show_no_reference(self) -> None:
        with self.redrawn():
            self.text((0.5, 0.5), "Floating point has no floor to compare with", GREY, "center")
        set_range(self.figure.x_range, 0, 1)
        set_range(self.figure.y_range, 0, 1)
        self.figure.axis.visible = self.figure.grid.visible = False

    def fade(self, outdated: bool) -> None:
        for renderer in self.figure.renderers:
            renderer.muted = outdated
