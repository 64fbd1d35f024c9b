"""A fit that is redone as settings change: a quick result first, then the whole one."""

import functools
import io
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lqlms.jobs.fitting import judge, run_rule
from lqlms.jobs.problem import Problem
from lqlms.jobs.result import Fit, Fixed, best_fixed
from lqlms.jobs.tuning import Setup, set_up
from lqlms.parameters import Progress
from lqlms.rules import Rule
from lqlms.simulation.steady import operations
from lqlms.trace import Detail

MOST_OPERATIONS = 2e12  # a couple of minutes
LISTENED_SECONDS = 20
_PREVIEW_OPERATIONS, _TRACED_OPERATIONS = 5e8, 2e9
_OVERHEAD_OPERATIONS = 800  # a sample's book-keeping, in the time of that many operations
_SAFE_PEAK, _SAFE_RMS = 0.5, 0.08  # of full scale


def _operations(rule: Rule, taps: int) -> float:
    return operations(rule, taps, _OVERHEAD_OPERATIONS)


class LiveFit:
    """Keeps what does not depend on the rule, for the length that was last used."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._setup: Setup | None = None
        self._wiener: tuple[Setup, Fixed | None] | None = None

    def setup(self, taps: int | None, progress: Progress) -> Setup:
        if self._setup is None or self._setup.taps != taps:
            self._setup = set_up(self.problem, taps, progress)
        return self._setup

    def check_work(self, rule: Rule, taps: int) -> None:
        if (work := _operations(rule, taps) * len(self.problem.pair)) > MOST_OPERATIONS:
            raise ValueError(
                f"That takes about {work:.2g} operations, and the app's limit is {MOST_OPERATIONS:.0e}. "
                "Use fewer taps or a cheaper rule, or the command lqlms fit"
            )

    def _rough_setup(self, rule: Rule, taps: int) -> Setup | None:
        """One that takes no trials and runs in a moment, unless the true one does."""
        last, response = self._setup, self.problem.response
        if last is None:
            return None
        pair, affordable = last.pair, max(16, int(_PREVIEW_OPERATIONS / _operations(rule, taps)))
        if last.taps != taps and response and pair.delay != self.problem.pair.delay:
            pair = replace(pair, delay=response.starts(taps)[-1])
        if 2 * affordable < len(pair):
            pair = replace(pair, d=replace(pair.d, length=affordable))
        return None if pair is last.pair and last.taps == taps else Setup(self.problem, pair, taps)

    def results(self, rule: Rule, taps: int, progress: Progress) -> Iterator[tuple[Fit, bool]]:
        """Fits, each with whether it is the last and has been judged."""
        self.check_work(rule, taps)
        if rough := self._rough_setup(rule, taps):
            yield Fit(rough.for_rule(rule), rule.resolved(taps), progress), False
        setup = self.setup(taps, progress)
        result = run_rule(setup, rule, progress)
        result.wiener = self._wiener[1] if self._wiener and self._wiener[0] is setup else None
        yield result, False
        if self._wiener is None or self._wiener[0] is not setup:
            self._wiener = setup, best_fixed(setup, progress)
        yield judge(result, self._wiener[1], progress), True

    @functools.cached_property
    def _before(self) -> np.ndarray | None:
        pair, rate = self.problem.pair, self.problem.rate
        if not (rate and self.problem.is_sound):
            return None
        before = pair.d.read(max(0, len(pair) - int(LISTENED_SECONDS * rate)))
        return before - before.mean()

    def sounds(self, result: Fit) -> list[bytes]:
        """WAV files of the end of the signal, before and after. Empty if it is not sound.

        Both have the same gain, so that they can be compared, unless that would make the second too loud.
        """
        import soundfile

        if self._before is None:
            return []
        signals, gain, files = [self._before], np.inf, []
        if not result.diverged:
            after = result.cleaned[-len(self._before) :]
            signals.append(after - after.mean())
        for signal in signals:
            gain = min(
                gain,
                _SAFE_PEAK / (np.abs(signal).max() or 1),
                _SAFE_RMS / (signal.std(dtype=float) or 1e-300),
            )
            soundfile.write(
                file := io.BytesIO(), gain * signal, round(result.rate or 0), "PCM_16", format="WAV"
            )
            files.append(file.getvalue())
        return files


def updates(result: Fit, columns: int = 400) -> Detail:
    """Each tap's share of the updates, over as much of the signal as replays in a moment."""
    affordable = max(16, int(_TRACED_OPERATIONS / _operations(result.rule, result.taps)))
    return result.trace(min(affordable, result.samples)).detail(columns=columns)
