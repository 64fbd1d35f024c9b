"""Built-in rules against the same rules as a user would write them: `python benchmarks/own_rules.py`."""

from functools import partial

import numpy as np
import param
from timing import best_times, print_table

import lqlms
from lqlms import signals
from lqlms.engine import add_conjugate, dot

LENGTHS = 6, 7, 16, 23, 64, 256, 1024
SAMPLES, TRIALS = 80_000, 20


class OwnGain(lqlms.Rule):
    mu = param.Number(0.5)
    normalized = True

    def gain(self, e):
        return self.mu * e


class OwnStep(lqlms.Rule):
    mu = param.Number(0.5)

    def step(self, w, x, d, memory):
        y = dot(w, x)
        add_conjugate(w, self.mu / self.power * (d - y), x)
        return y


class OwnLoops(OwnStep):
    def step(self, w, x, d, memory):
        y = 0.0
        for i in range(len(w)):
            y += w[i] * x[i]
        gain = self.mu / self.power * (d - y)
        for i in range(len(w)):
            w[i] += gain * x[i]
        return y


class OwnArrays(OwnStep):
    def step(self, w, x, d, memory):
        y = w @ x
        w += self.mu / self.power * (d - y) * x
        return y


class OwnSequential(lqlms.Rule):
    mu = param.Number(0.1)
    stride = param.Integer(3)
    regularization = lqlms.regularization()

    def step(self, w, x, d, memory):
        y, first = w @ x, self.sample % self.stride
        w[first :: self.stride] += self.mu * self.damping / self.power * (d - y) * x[first :: self.stride]
        return y


class OwnSequentialLoops(OwnSequential):
    def step(self, w, x, d, memory):
        y = 0.0
        for i in range(len(w)):
            y += w[i] * x[i]
        gain = self.mu * self.damping / self.power * (d - y)
        for i in range(self.sample % self.stride, len(w), self.stride):
            w[i] += gain * x[i]
        return y


class OwnProportionate(lqlms.Rule):
    mu = param.Number(0.5)
    alpha = param.Number(-0.5)
    regularization = lqlms.regularization()

    def step(self, w, x, d, memory):
        y = w @ x
        shares = (1 - self.alpha) / len(w) + (1 + self.alpha) / (np.sum(np.abs(w)) + 1e-280) * np.abs(w)
        w += self.mu * self.damping * (d - y) / np.sum(shares * x * x) * shares * x
        return y


class OwnProportionateLoops(OwnProportionate):
    def step(self, w, x, d, memory):
        y = total = weighted = 0.0
        for i in range(len(w)):
            y += w[i] * x[i]
            total += abs(w[i])
            weighted += abs(w[i]) * x[i] ** 2
        even, slope = (1 - self.alpha) / len(w), (1 + self.alpha) / (total + 1e-280)
        gain = self.mu * self.damping * (d - y) / (even * self.power + slope * weighted)
        for i in range(len(w)):
            w[i] += gain * (even + slope * abs(w[i])) * x[i]
        return y


REWRITTEN = {
    lqlms.LqLMS(mu=0.5): {
        "`gain`": OwnGain(),
        "`step`, `dot`": OwnStep(),
        "`step`, loops": OwnLoops(),
        "`step`, NumPy": OwnArrays(),
    },
    lqlms.Sequential(): {"`step`, loops": OwnSequentialLoops(), "`step`, NumPy": OwnSequential()},
    lqlms.IPNLMS(): {"`step`, loops": OwnProportionateLoops(), "`step`, NumPy": OwnProportionate()},
}


def through_adapt(rule, taps):
    x, d = np.random.default_rng(0).standard_normal((2, SAMPLES // 4))
    return partial(lqlms.adapt, rule, x, d, taps), len(x)


def through_experiment(rule, taps):
    sizes = {"taps": taps, "trials": TRIALS, "iterations": SAMPLES // TRIALS}
    return lqlms.Experiment(rule=rule, signal=signals.White(), **sizes).run, SAMPLES


def compare(through):
    rows = []
    for built_in, own in REWRITTEN.items():
        same = [through_adapt(rule, 64)[0]().weights for rule in (built_in, *own.values())]
        np.testing.assert_allclose(same[1:], [same[0]] * len(own), atol=1e-9)
        times = []
        for taps in LENGTHS:
            calls, sizes = zip(*(through(rule, taps) for rule in (built_in, *own.values())), strict=True)
            times.append(1e9 * np.divide(best_times(*calls, rounds=9), sizes))
        base, *others = np.transpose(times)
        rows.append([f"{built_in.label}, built in, ns", *base])
        rows += [[f"as a {name}", *time / base] for name, time in zip(own, others, strict=True)]
    print_table(f"Ratios of the built-in rule's time, {through.__name__}", ["taps", *LENGTHS], rows)


if __name__ == "__main__":
    compare(through_adapt)
    compare(through_experiment)
