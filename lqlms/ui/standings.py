"""A comparison as the first screen shows it: curves, and the table that is their legend."""

import html
from typing import Any, NamedTuple

from lqlms.comparison import Entry
from lqlms.experiment import Experiment
from lqlms.plots.learning import Curve
from lqlms.plots.style import PIN_COLOURS, REFERENCE_COLOURS, YOURS
from lqlms.ui.widgets import swatch, table, warning


class Row(NamedTuple):
    entry: Entry
    label: str
    colour: str
    role: str  # "own", "reference" or "pinned"
    prediction: Any = None
    outdated: bool = False

    @property
    def curve(self) -> Curve:
        run, own = self.entry.run, self.role == "own"
        error = self.entry.standard_error if own and run.trials > 1 and not run.diverged else None
        trusted = self.prediction is not None and self.prediction.trust != "poor"
        return Curve(
            self.label,
            self.colour,
            run.excess_mse,
            error,
            self.prediction.excess_mse if trusted else None,
            own,
            rough=trusted and self.prediction.trust == "rough",
        )


def own_row(entry: Entry) -> Row:
    return Row(entry, f"Yours: {entry.run.rule.label}", YOURS, "own")


def reference_row(entry: Entry) -> Row:
    return Row(entry, entry.run.rule.label, REFERENCE_COLOURS[entry.run.rule.q], "reference")


def pinned_row(entry: Entry, index: int, current: Experiment) -> Row:
    """Its label names the settings in which it differs from the present ones."""
    theirs, ours = entry.experiment.settings, current.settings
    differences = [
        f"{Experiment.param[name].label.lower()} {getattr(value, 'title', '') or value}"
        for name, value in theirs.items()
        if name != "rule" and value != ours[name]
    ]
    if len(differences) > 2:
        differences = ["other data"]
    return Row(
        entry, ", ".join([f"Pinned: {entry.run.rule.label}", *differences]), PIN_COLOURS[index], "pinned"
    )


def _cells(index: int, row: Row) -> list[str]:
    run = row.entry.run
    step = run.rule.settings.get(run.rule.step_name)
    name = "" if run.rule.step_name == "mu" else f"{html.escape(run.rule.step_name)} "
    floor, time = map(warning if row.entry.trouble else html.escape, row.entry.ending)
    cost, action = run.rule.cost(run.scenario.taps), "unpin" if row.role == "pinned" else "pin"
    cells = [
        swatch(row.colour, row.label),
        ("auto" if step is None else f"{name}{step:.4g}") + ", unmatched" * bool(row.entry.remark),
        floor,
        time,
        f"{cost.total:,.0f}" if cost else "–",
    ]
    button = f'<button value="{index}" aria-label="{action} {html.escape(row.label)}">{action}</button>'
    return [*(f'<span class="outdated">{cell}</span>' if row.outdated else cell for cell in cells), button]


def standings_table(rows: list[Row]) -> str:
    header = [
        "Curve",
        "μ",
        '<span title="The steady-state excess MSE">Floor</span>',
        '<span title="Iterations until the curve stays within twice its floor">Settles by</span>',
        '<span title="Arithmetic operations per sample, filtering included">Cost</span>',
        "",
    ]
    return table(header, [_cells(index, row) for index, row in enumerate(rows)])


def theory_key(rows: list[Row]) -> str:
    trusts = {row.prediction.trust for row in rows if row.prediction is not None}
    keys = {"good": "Dashed: theory.", "rough": "Dotted: rough theory.", "poor": "Poor theory is left out."}
    return " ".join(key for trust, key in keys.items() if trust in trusts)


def footnotes(rows: list[Row]) -> list[str]:
    """Plain text on what a reader should not take at face value."""
    notes = [f"{row.label} runs at its default step. {row.entry.remark}" for row in rows if row.entry.remark][
        :1
    ]
    doubted = [row for row in rows if row.prediction is not None and row.prediction.trust != "good"]
    if doubted:
        row = doubted[0]
        verdict = "Theory is rough" if row.prediction.trust == "rough" else "Theory is not drawn"
        labels = [
            other.entry.run.rule.label for other in doubted if other.prediction.trust == row.prediction.trust
        ]
        notes.append(f"{verdict} for {', '.join(labels)}. {row.prediction.note}")
    return notes
