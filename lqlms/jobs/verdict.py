"""Saying why a result is poor."""

import math

import numpy as np

from lqlms.jobs.kinds import HUM, IDENTIFY
from lqlms.jobs.measures import HumMeter, decibels, energy
from lqlms.jobs.result import Fit
from lqlms.parameters import Progress
from lqlms.theory.wiener import Correlations

_GOOD_DB, _FAIR_DB, _CLEAR_GAP_DB, _LONGER_GAIN_DB = 20.0, 6.0, 3.0, 2.0


def _chance_db(taps: int, samples: int) -> float:
    """What least squares gets out of unrelated white noise."""
    return -10 * math.log10(1 - taps / samples)


def _beyond_chance_db(fit: Fit) -> float:
    if fit.wiener_db is None:
        return fit.frozen_db or 0.0
    return fit.wiener_db - _chance_db(fit.taps, fit.samples - fit.samples // 2)


def _works_backward(fit: Fit) -> bool:
    """Whether the desired signal explains the input far better than the other way round."""
    x, d = fit.setup.problem.excerpt
    taps = max(1, min(len(x) // 16, 256))

    def explained_db(source: np.ndarray, target: np.ndarray) -> float:
        sums = Correlations(taps, source[:0]).add(source, target)
        return decibels(energy(target), energy(target) - np.vdot(sums.solve()[0], sums.p).real)

    return explained_db(d, x) > explained_db(x, d) + _CLEAR_GAP_DB / 2


def _cause_in_pair(fit: Fit, progress: Progress) -> str:
    problem, response = fit.setup.problem, fit.setup.problem.response
    if response is None:
        if _works_backward(fit):
            return "The desired signal explains the input, not the reverse: the two are probably swapped."
        if _beyond_chance_db(fit) < (1 if fit.job is IDENTIFY else 0.2):
            return "The signals seem unrelated: at no lag does the input explain the desired signal."
    elif response.share(fit.delay, fit.taps) < 0.5:
        if response.peak < min(0, fit.delay):
            return (
                f"The desired signal comes {problem.lag_text(-response.peak)} before the input, so the two "
                "are probably swapped. If one recording just started late, set the delay to "
                f"{response.starts(fit.taps)[0]}."
            )
        if not fit.delay <= response.peak < fit.delay + fit.taps:
            return (
                f"The filter covers lags {fit.delay:,} to {fit.delay + fit.taps - 1:,}, but the echo lies "
                f"beyond it, at {problem.lag_text(response.peak)}. Change the delay, or use more taps."
            )
    longer = fit.setup.longer
    gain = longer.probe(progress) - fit.setup.probe(progress) if longer.taps > fit.taps else 0
    if _LONGER_GAIN_DB < gain < math.inf:
        return f"The response goes on beyond the filter: {longer.taps:,} taps do about {gain:.0f} dB better."
    return ""


def _cause(fit: Fit, achieved: float, progress: Progress) -> str:
    """What is wrong with the signals, or with the lags that the filter covers."""
    if fit.job.signals == 2:
        return _cause_in_pair(fit, progress) if achieved < _GOOD_DB else ""
    if fit.job is HUM and max(achieved, _beyond_chance_db(fit)) < _FAIR_DB:
        return "There is little hum at that frequency. Check it (50 or 60 Hz) and the sample rate."
    if max(achieved, _beyond_chance_db(fit)) < 0.2:
        return "Little of this signal can be predicted at this delay and length."
    return ""


def explain(fit: Fit, progress: Progress) -> list[str]:
    achieved, frozen, best = fit.measure_db, fit.frozen_db, fit.wiener_db
    if achieved is None:
        return [fit.diagnosis]
    if not fit.meter.desired:
        return ["The desired signal is silent over the second half, so the figures say nothing."]
    cause = _cause(fit, achieved, progress)
    warnings = [cause] * bool(cause)
    if fit.samples < 4 * fit.taps:
        warnings.append(f"{fit.samples:,} samples are too few to settle {fit.taps:,} taps. Use fewer taps.")
    if isinstance(fit.meter, HumMeter) and fit.meter.fidelity_db < _GOOD_DB / 2:
        warnings.append("The notch is so wide that it changes the rest of the signal. Use a smaller step.")
    elif fit.meter.reduction_db < -1:
        warnings.append("The filter adds more error than it removes. Try a smaller step, or another rule.")
    elif (
        best is not None
        and fit.job is not HUM
        and achieved < min(_GOOD_DB, _beyond_chance_db(fit) - 2 * _CLEAR_GAP_DB)
    ):
        warnings.append(
            f"A fixed filter reaches {best:.1f} dB, so this rule is too slow or too noisy on this input. "
            "Try another step, or another rule."
        )
    if (
        not cause
        and fit.job is not HUM
        and frozen is not None
        and frozen < min(_GOOD_DB, achieved - _CLEAR_GAP_DB)
    ):
        warnings.append(
            f"Frozen, the final weights give {frozen:.1f} dB. The rest comes from tracking, "
            "so for a fixed model take a smaller step, or the best fixed filter."
        )
    if not cause and fit.job is IDENTIFY and max(achieved, best or 0) < _FAIR_DB:
        warnings.append(
            "Most of the desired signal is not a linear response to the input within this filter's length. "
            "If the rest is a signal that you want to keep, the job is cancel."
        )
    return warnings
