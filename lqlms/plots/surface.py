"""The error bowl from above with paths down it, and the same paths' heights against time."""

from collections.abc import Collection
from typing import Any

import numpy as np
from bokeh.models import Range1d

from lqlms.plots.sketch import Plane, Sketch, joined
from lqlms.plots.style import BLUE, GREEN, INK, PURPLE, SKY, YOURS, new_figure
from lqlms.rules.lq import short_label
from lqlms.theory.bowl import ITERATIONS, TRUTH, Path, Race

REACH = 2.0
COLOURS = {"lq": YOURS, "lms": BLUE, "descent": GREEN}  # the last is drawn on top
LOWEST, HIGHEST = 1e-4, 1e2


def _chosen(race: Race, shown: Collection[str]) -> list[tuple[str, Path, str]]:
    return [(name, getattr(race, name), colour) for name, colour in COLOURS.items() if name in shown]


def _short_label(path: Path) -> str:
    return short_label(path.label)


class SurfacePlot(Plane):
    def __init__(self, side: int = 440) -> None:
        super().__init__("surface", TRUTH, REACH, ("w₀", "w₁"), side)
        self.figure.grid.visible = False

    def show(self, race: Race, shown: Collection[str] = COLOURS) -> None:
        bowl, start = race.bowl, race.descent.weights[0]
        optimum, (values, vectors) = bowl.optimum, bowl.modes
        with self.redrawn():
            contours = [bowl.contour(height) for height in (0.35 * np.arange(1, 12)) ** 2]
            for contour in contours:
                self.area(contour, SKY, 0.018)
            self.line(joined(contours), INK, 1, 0.35, name="contours")
            axes = [optimum + np.outer([-3, 3], vector) for vector in vectors]
            self.line(joined(axes), INK, 1, 0.8, "dashed", "eigenvectors")
            for axis in axes:
                self.keep_clear(axis)
            drawn = [
                (path, colour, self._draw(name, path, colour)) for name, path, colour in _chosen(race, shown)
            ]
            self.mark(start, INK, 26, alpha=0.25)
            self.mark(start, INK, 9, name="start")
            self.mark(optimum, PURPLE, 16, "star", name="optimum")
            self.label(start, "start", INK, 15)
            for name, value, vector in zip(("shallow, λ", "steep, λ"), values, vectors, strict=True):
                places = optimum + np.outer([2.3, -2.3, 1.9, -1.9], vector)
                self.label(places, f"{name if bowl.spread > 1 else 'λ'} = {value:.3g}", INK)
            for path, colour, points in drawn[::-1]:
                self.label(
                    self._most_apart(points, [other for *_, other in drawn]), _short_label(path), colour
                )
            self._point_out(optimum)

    def _draw(self, name: str, path: Path, colour: str) -> np.ndarray:
        """Returns the points drawn. A diverging rule is followed only until it first leaves the picture."""
        exact, lost = name == "descent", path.diverged >= 0.5
        reach = REACH * (1 if lost and not exact else 10)
        gone = ~(np.abs(path.weights - self.centre) <= reach).all(axis=1)
        points = path.weights[: np.argmax(gone) + 1] if gone.any() else path.weights
        self.line(points, colour, 2.2 if exact else 1.2, 1 if exact else 0.4 if lost else 0.7, name=name)
        if exact:  # a dot for each step that is long enough to be told from the next
            for point in points[1:][np.linalg.norm(np.diff(points, axis=0), axis=1) > 6 * self.pixel][:60]:
                self.mark(point, colour, 5)
        self.keep_clear(points)
        return points

    def _most_apart(self, points: np.ndarray, paths: list[np.ndarray]) -> np.ndarray:
        """Places on a path that no other path comes near, so that a label there is unambiguous."""
        early = points[:80]
        early = np.vstack([early[:-1] + share * np.diff(early, axis=0) for share in (1, 0.5, 0.2)])
        early = early[self.holds(early, 10)]
        others = np.vstack([TRUTH, points[0], *(path[:120] for path in paths if path is not points)])
        clearance = np.linalg.norm(early[:, None] - others, axis=2).min(axis=1)
        return early[np.argsort(-clearance)[: len(early) // 4 + 1 : len(early) // 40 + 1]]

    def _point_out(self, optimum: np.ndarray) -> None:
        """The paths crowd the optimum, so its label stands off on a leader."""
        end = self.label(
            optimum + 0.7 * np.array([(1, 0), (0, -1), (0, 1), (-1, 0)]), "Wiener optimum", PURPLE, 3
        )
        self.line(np.array([optimum, end]), PURPLE, 1)


class HeightPlot(Sketch):
    """`options` go to the figure."""

    def __init__(self, **options: Any) -> None:
        ranges = {"x_range": Range1d(0, 1.0 * ITERATIONS), "y_range": Range1d(LOWEST, HIGHEST)}
        title = "Height above the optimum (median of the trials)"
        figure = new_figure(title, "Iteration", "Excess MSE", y_axis_type="log", **ranges | options)
        super().__init__(figure, "height")

    def show(self, race: Race, shown: Collection[str] = COLOURS) -> None:
        with self.redrawn():
            for name, path, colour in _chosen(race, shown):
                heights = np.clip(path.heights, LOWEST / 1e3, HIGHEST * 1e3)
                self.line(np.column_stack([np.arange(len(heights)), heights]), colour, 2, name=name)
