"""Fixed-point filters against CMSIS-DSP's Q15 and Q31 LMS and NLMS, which are compiled C."""

import statistics
from functools import partial

import cmsisdsp
import numpy as np
from timing import best_times, print_table

from lqlms import LMS, Experiment, LqLMS, adapt
from lqlms.fixed_point import FixedPoint
from lqlms.signals import White

SAMPLES = 50_000
LENGTHS = (6, 16, 50, 128, 300, 1024)


def signals(taps):
    """Quiet enough that the peer's sum of squares, which has the data's word length, does not wrap."""
    rng = np.random.default_rng(taps)
    x = rng.standard_normal(SAMPLES) * 0.4 / np.sqrt(taps + 10)
    d = np.convolve(x, rng.standard_normal(taps) * 0.5 / np.sqrt(taps))[:SAMPLES]
    return x, d + 0.003 * rng.standard_normal(SAMPLES)


def cmsis(name, bits, mu, x, d, taps):
    kind, zeros = f"q{bits - 1}", partial(np.zeros, dtype=x.dtype)
    state = getattr(cmsisdsp, f"arm_{name}_instance_{kind}")()
    initialise = getattr(cmsisdsp, f"arm_{name}_init_{kind}")
    initialise(state, taps, zeros(taps), zeros(taps + len(x) - 1), int(mu * 2 ** (bits - 1)), 0)
    return getattr(cmsisdsp, f"arm_{name}_{kind}")(state, x, d, zeros(len(x)))


def fractional(rule, bits):
    return FixedPoint(rule, data_bits=bits, weight_bits=bits, data_range=1, weight_range=1)


def against_cmsis():
    rows, means = [], []
    for name, rule in ("lms", LMS(mu=0.5)), ("lms_norm", LqLMS(q=2, mu=0.25)):
        for bits in 16, 32:
            label, ratios = f"arm_{name}_q{bits - 1}", []
            for taps in LENGTHS:
                x, d = signals(taps)
                words = [(signal * 2 ** (bits - 1)).astype(f"int{bits}") for signal in (x, d)]
                experiment = Experiment(
                    rule=FixedPoint(rule, data_bits=bits, weight_bits=bits, data_range=16),
                    signal=White(variance=x.var()), taps=taps, trials=10, iterations=SAMPLES // 10,
                )  # fmt: skip
                *ours, peer = best_times(
                    partial(adapt, fractional(rule, bits), x, d, taps),
                    experiment.run,
                    partial(cmsis, name, bits, rule.mu, *words, taps),
                )
                ratios.append([peer / time for time in ours])
                rows.append([label, taps, *(time / SAMPLES * 1e9 for time in (*ours, peer))])
            ways = zip(*ratios, strict=True)
            means.append([label, *(pick(way) for way in ways for pick in (statistics.geometric_mean, min))])
    print_table("Fixed point, ns per sample", ["peer", "taps", "adapt", "Experiment", "CMSIS-DSP"], rows)
    print_table("Speed-up over all lengths", ["peer", "adapt", "least", "Experiment", "least"], means)


def across_the_family():
    rules, rows = [fractional(LqLMS(q=q), 16) for q in (1, 2, 3, np.inf)], []
    for taps in LENGTHS:
        times = best_times(*(partial(adapt, rule, *signals(taps), taps) for rule in rules))
        rows.append([taps, *(time / SAMPLES * 1e9 for time in times)])
    print_table("The Lq family in Q15, ns per sample", ["taps", *(rule.rule.label for rule in rules)], rows)


if __name__ == "__main__":
    against_cmsis()
    across_the_family()
