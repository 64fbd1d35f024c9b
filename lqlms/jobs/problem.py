"""From files or arrays to a job that is ready for any rule."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from lqlms.files.channel import Channel
from lqlms.jobs.delay import Response, find_response
from lqlms.jobs.kinds import HUM, IDENTIFY, JOBS, PREDICT, Job
from lqlms.jobs.measures import HumMeter, Meter
from lqlms.jobs.pair import BLOCK, Level, Pair, survey
from lqlms.jobs.sources import Choice, align, as_contents, choose_signals
from lqlms.parameters import Progress, check_number

MIN_SAMPLES = 4
MAX_HARMONICS = 50
_EXCERPT_BLOCKS = 4


def no_progress(done: int, total: int) -> None:
    pass


@dataclass(frozen=True, eq=False)
class Problem:
    job: Job
    pair: Pair  #: With both means removed, and any delay that was asked for.
    finds_delay: bool
    x_level: Level
    d_level: Level
    lines: np.ndarray  #: The hum's frequencies, in cycles per sample.
    notes: list[str]

    @property
    def rate(self) -> float | None:
        return self.pair.d.rate

    @functools.cached_property
    def excerpt(self) -> tuple[np.ndarray, np.ndarray]:
        """The stretch with the most input, on which settings are tried. All of a short signal."""
        activity = (self.x_level if self.job.signals == 2 else self.d_level).activity
        size = _EXCERPT_BLOCKS * BLOCK
        start = BLOCK * int(np.argmax(np.convolve(activity, np.ones(_EXCERPT_BLOCKS), "valid")))
        return next(self.pair.blocks(max(0, min(start, len(self.pair) - size)), size))[1:]

    @property
    def is_complex(self) -> bool:
        return any(map(np.iscomplexobj, self.excerpt))

    @property
    def is_sound(self) -> bool:
        """Whether it can be played."""
        rate = self.rate or 0
        return 4000 <= rate <= 192_000 and rate == int(rate) and not self.is_complex

    @functools.cached_property
    def response(self) -> Response | None:
        found = find_response(*self.excerpt) if self.job.signals == 2 else None
        return found and found._replace(lags=found.lags + self.pair.delay)

    def meter(self, samples: int, mean: complex = 0) -> Meter:
        return HumMeter(mean, self.lines, samples) if self.job is HUM else Meter(mean)

    def lag_text(self, lag: int) -> str:
        duration = f" ({1000 * lag / self.rate:.4g} ms)" if self.rate else ""
        return f"{lag:,} sample{'s' * (abs(lag) != 1)}{duration}"


def _hum_reference(d: Channel, hum: float, harmonics: int) -> tuple[Channel, np.ndarray]:
    if not d.rate:
        raise ValueError(f"hum needs the sample rate, which {d.label} does not state; give rate")
    check_number("hum", hum, (0, d.rate / 2), (False, False))
    if d.length < 8 * d.rate / hum:
        raise ValueError(
            f"{d.label} must hold at least 8 periods of the hum; got {d.length * hum / d.rate:.2g}"
        )
    lines = (
        hum / d.rate * np.arange(1, check_number("harmonics", harmonics, (1, MAX_HARMONICS), whole=True) + 1)
    )
    lines = lines[lines < 0.5]
    turns = np.exp(2j * np.pi * lines[:, None] * np.arange(min(d.length, BLOCK)))

    def fetch(start: int, stop: int) -> np.ndarray:
        firsts = range(start, stop, BLOCK)
        parts = [(np.exp(2j * np.pi * (lines * k % 1)) @ turns[:, : stop - k]).real for k in firsts]
        return np.concatenate([[], *parts]) * np.sqrt(2 / len(lines))

    name = f"hum at {', '.join(f'{line * d.rate:g}' for line in lines)} Hz"
    return Channel(name, d.length, fetch, d.rate), lines


def pose(
    x: Any,
    d: Any = None,
    *,
    job: str | None = None,
    input: Choice = None,
    desired: Choice = None,
    delay: int | None = None,
    rate: float | None = None,
    hum: float | None = None,
    harmonics: int = 3,
    progress: Progress = no_progress,
) -> Problem:
    """Read, choose and check the signals. `fit` documents the arguments."""
    if job is not None and job not in list(JOBS):
        raise ValueError(f"job must be one of {', '.join(JOBS)}; got {job!r:.60}")
    kind = JOBS[job] if job else HUM if hum is not None else None
    if (kind is HUM) != (hum is not None):
        raise ValueError(
            f"hum, the mains frequency, goes with the job hum alone; got job={job!r} and hum={hum}"
        )
    rate = None if rate is None else check_number("rate", rate, (0, 1e12), (False, True))
    files = [as_contents("x", x)] + ([] if d is None else [as_contents("d", d)])
    channels, notes = choose_signals(files, input, desired, kind.signals if kind else None)
    if shortest := next((channel for channel in channels if channel.length < MIN_SAMPLES), None):
        raise ValueError(f"{shortest.label} must hold at least {MIN_SAMPLES} samples; got {shortest.length}")
    channels, alignment = align(channels, rate)
    notes += alignment
    if kind is None:
        kind = IDENTIFY if len(channels) == 2 else PREDICT
        notes += ["There is one signal, so the job is to predict it."] * (kind is PREDICT)
    target = channels[-1]
    if delay is not None:
        delay = check_number(
            "delay", delay, (1 if kind.keeps_output else 1 - target.length, target.length - 1), whole=True
        )
    levels = survey(channels, progress)
    source, x_level, lines = channels[0], levels[0], np.empty(0)
    if hum is not None:
        source, lines = _hum_reference(target, hum, harmonics)
        x_level = x_level._replace(mean=0.0, variance=1.0)
    pair = Pair(source, target, delay or int(kind.keeps_output), x_level.mean, levels[-1].mean)
    return Problem(kind, pair, delay is None and kind.signals == 2, x_level, levels[-1], lines, notes)
