"""The fixed-point filter against a model of docs/fixed-point.md in Python's integers and fractions."""

import csv
import io
import json
import math
import pickle
import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from lqlms import LMS, DivergenceWarning, Experiment, Filter, LqLMS, adapt, signals
from lqlms.fixed_point import FixedPoint, port_vectors
from lqlms.fixed_point.arithmetic import AHEAD

KINDS = ("input", "desired", "output", "error", "weights")
RULES = [
    LMS(mu=0.02),
    LMS(),
    LqLMS(q=1, mu=0.2),
    LqLMS(q=2, mu=0.6),
    LqLMS(q=2, mu=0.6, regularization=0),
    LqLMS(q=1.3, mu=0.3),
    LqLMS(q=100, mu=0.1),
    LqLMS(q=math.inf, mu=0.1),
]


def cut(value):
    """The leading 16 bits."""
    value = Fraction(value)
    if not value:
        return value
    unit = Fraction(2) ** (abs(value.numerator).bit_length() - value.denominator.bit_length() - 16)
    unit *= 2 if abs(value) >= unit * 2**16 else 1
    return math.trunc(value / unit) * unit


def sign(n):
    return (n > 0) - (n < 0)


class Model:
    def __init__(self, fixed, start, past, seed):
        self.rule, self.taps, self.draw = fixed.rule, len(start), seed % 2**32
        self.bits = dict.fromkeys(KINDS, fixed.data_bits) | {"weights": fixed.weight_bits}
        self.half = Fraction(fixed.rounding == "nearest", 2)
        self.data_one = Fraction(2 ** (fixed.data_bits - 1)) / Fraction(fixed.data_range)
        self.weight_one = Fraction(2 ** (fixed.weight_bits - 1)) / Fraction(fixed.weight_range)
        self.saturations, self.restarts, self.k, self.peak = dict.fromkeys(KINDS, 0), 0, 0, 0
        self.w = self.start = [self.word("weights", Fraction(w) * self.weight_one) for w in start]
        self.line = [self.word("input", Fraction(x) * self.data_one) for x in past[::-1][: self.taps - 1]]
        self.line += [0] * self.taps
        self.n, self.sums = sum(x != 0 for x in self.line), [sum(map(abs, self.line)), 0, 0]

    def word(self, kind, value):
        value, limit = math.floor(value + self.half), 2 ** (self.bits[kind] - 1)
        self.saturations[kind] += not -limit <= value < limit
        return max(-limit, min(limit - 1, value))

    def guarded(self, mu):
        if self.n == 2**20:
            self.n, self.sums = self.n // 2, [total // 2 for total in self.sums]
        self.n += 1
        self.sums[0] += abs(self.line[0])
        heard, desired, error = self.sums
        if self.k == 32 or (self.k > 32 and cut(heard) > self.mark * cut(self.n)):
            self.mark = 6 * cut(cut(heard) / cut(self.n))
            if self.k > 32 and 16 * error > 15 * cut(desired):
                self.w, self.sums[2], self.restarts = self.start, desired, self.restarts + 1
        level = cut(sum(map(abs, self.line))) * cut(self.n)
        threshold = cut(heard) * cut(self.taps * math.sqrt(self.rule.regularization))
        return mu if level >= threshold else cut(mu * cut(cut(level) / cut(threshold)) ** 2)

    def directions(self):
        q, line, largest = getattr(self.rule, "q", 2), self.line, max(map(abs, self.line))
        if q == 2 or not largest and q != math.inf:
            return line
        if q == math.inf:
            ties = [i for i, x in enumerate(line) if abs(x) == largest]
            self.draw = (1664525 * self.draw + 1013904223) % 2**32
            return [sign(x) * (i == ties[self.draw * len(ties) >> 32]) for i, x in enumerate(line)]
        if q == 1:
            return list(map(sign, line))
        return [sign(x) * int(32768 * (-(-4096 * abs(x) // largest) / 4096) ** (q - 1) + 0.5) for x in line]

    def step(self, x, d):
        x, d = (
            self.word("input", Fraction(x) * self.data_one),
            self.word("desired", Fraction(d) * self.data_one),
        )
        self.line = [x, *self.line[: self.taps - 1]]
        mu, h = cut(0.25 if self.rule.mu is None else self.rule.mu), self.directions()
        if getattr(self.rule, "regularization", 0):
            mu = self.guarded(mu)
        y = self.word("output", sum(w * x for w, x in zip(self.w, self.line, strict=True)) / self.weight_one)
        e = self.word("error", d - y)
        norm = cut(sum(hi * x for hi, x in zip(h, self.line, strict=True)))
        if isinstance(self.rule, LMS):
            norm = self.peak = self.data_one**2 if self.rule.mu else max(self.peak, norm)
        gain = cut(e * cut(mu / norm) * self.weight_one) if norm else 0
        self.w = [self.word("weights", w + gain * hi) for w, hi in zip(self.w, h, strict=True)]
        self.sums[1:] = self.sums[1] + abs(d), self.sums[2] + abs(e)
        self.k += 1
        return [x, d, y, e, *self.w]


def eventful(taps):
    """A quiet opening, noise, a pause, silence, tied sizes and an overload."""
    rng = np.random.default_rng(taps)
    x = rng.standard_normal(260) * np.repeat([0.004, 1, 0.01, 0, 1, 6], [50, 80, 30, 20, 60, 20])
    x[200:240] = np.sign(x[200:240])
    return x, lfilter(rng.uniform(-1, 1, taps), 1, x) + 0.05 * rng.standard_normal(len(x))


def assert_matches_model(fixed, x, d, start, past=(), seed=0):
    vectors = port_vectors(fixed, x, d, weights=start, past=past, seed=seed, warn=False)
    model = Model(fixed, start, past, seed)
    assert vectors.weights[0].tolist() == model.w
    assert vectors.past[::-1].tolist() == model.line[: len(start) - 1]
    rows = np.array([model.step(*pair) for pair in zip(x, d, strict=True)])
    signals = np.column_stack([vectors.input, vectors.desired, vectors.output, vectors.error])
    np.testing.assert_array_equal(signals, rows[:, :4])
    np.testing.assert_array_equal(vectors.weights[1:], rows[:, 4:])
    assert vectors.saturations == model.saturations
    return model


@pytest.mark.parametrize("rule", RULES, ids=repr)
@pytest.mark.parametrize("rounding", ["nearest", "floor"])
@pytest.mark.parametrize(
    ("taps", "data_bits", "weight_bits", "weight_range"),
    [(1, 16, 16, 4), (6, 8, 6, 1), (5, 2, 3, 64), (13, 32, 32, 1), (7, 32, 32, 1 / 32), (21, 24, 25, 2)],
)
def test_bit_for_bit(rule, rounding, taps, data_bits, weight_bits, weight_range):
    words = {"data_bits": data_bits, "weight_bits": weight_bits, "weight_range": weight_range}
    rng = np.random.default_rng(1)
    start, past = rng.uniform(-1.1, 1.1, taps), 0.004 * rng.standard_normal(4)
    assert_matches_model(
        FixedPoint(rule, rounding=rounding, **words), *eventful(taps), start, past, 2**40 + 5
    )


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_bit_for_bit_as_the_delay_line_is_laid_anew(rule):
    x, d = (np.resize(signal, 5 * AHEAD) for signal in eventful(9))
    assert_matches_model(FixedPoint(rule, data_bits=32, weight_bits=32), x, d, np.zeros(9))


def test_the_model_meets_every_saturation_and_a_restart():
    x, d = eventful(6)
    d[-10:] *= -1
    model = assert_matches_model(FixedPoint(LqLMS(mu=0.6)), x, d, np.zeros(6))
    assert all(model.saturations.values()) and model.restarts


@pytest.mark.parametrize("q", [2, 3])
def test_full_scale_32_bit_sums_are_exact(q):
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1 - 2**-31, 0.999, -0.7071], 200)
    fixed = FixedPoint(LqLMS(q=q, mu=0.5), data_bits=32, weight_bits=32, data_range=1, weight_range=1)
    assert_matches_model(fixed, x, rng.uniform(-1, 1, 200), rng.uniform(-1, 1, 70), x[:69])


@pytest.mark.parametrize("tap", [0, 1, 5])
def test_a_product_that_a_double_would_round_up_to_a_whole_number(tap):
    """−(2³¹ − 1)² / 2³¹ lies 2⁻³¹ below a whole number, which takes 62 bits to see."""
    top = 1 - 2**-31
    fixed = q15(LMS(mu=0), data_bits=32, weight_bits=32, rounding="floor")
    vectors = port_vectors(fixed, np.full(10, -top), np.zeros(10), weights=top * np.eye(6)[tap])
    assert vectors.output[tap:].tolist() == [-((2**31 - 1) ** 2) >> 31] * (10 - tap)


def test_the_guard_halves_its_sums():
    """After 2²⁰ samples at full level, a quiet one meets the threshold of the halved sums."""
    fixed, size = FixedPoint(LqLMS(mu=1), weight_bits=32), 2**20
    x = np.append(np.ones(size), np.full(200, 0.125))
    d = np.append(np.zeros(size), np.full(200, 0.1))
    model = Model(fixed, [0], (), 0)
    model.k, model.n, model.sums, model.mark = size, size, [4096 * size, 0, 0], 6 * 4096
    expected = [model.step(*pair)[2] for pair in zip(x[size:], d[size:], strict=True)]
    assert port_vectors(fixed, x, d, 1, history=False).output[size:].tolist() == expected


def q15(rule, **settings):
    return FixedPoint(rule, data_range=1, weight_range=1, **settings)


def test_the_output_saturates_and_does_not_wrap():
    vectors = port_vectors(q15(LMS(mu=0)), [-1], [0], weights=[-1, -1], past=[-1])
    assert vectors.output.tolist() == [32767] and vectors.saturations["output"] == 1


@pytest.mark.parametrize(("rounding", "moves"), [("nearest", [0, 0, 1]), ("floor", [0, -1, 0])])
def test_rounding_of_the_update(rounding, moves):
    rule = q15(LMS(mu=1 / 16), rounding=rounding)
    assert [adapt(rule, [0.5], [e / 32768], 1).weights[0] * 32768 for e in (8, -8, 24)] == moves


@pytest.mark.parametrize(("rounding", "half"), [("nearest", Fraction(1, 2)), ("floor", 0)])
def test_the_desired_signal_rounds_exactly_beside_every_kind_of_tie(rounding, half):
    ties = np.outer([1, -1], [0, 0.5, *(2.0**k + part for k in range(14) for part in (-0.5, 0, 0.5))]).ravel()
    rule = FixedPoint(LMS(mu=2**-9), data_range=32768, weight_bits=32, weight_range=64, rounding=rounding)
    for d in np.concatenate([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)]):
        assert adapt(rule, [1.0], [d], 1).weights * 2**9 == math.floor(Fraction(d) + half)


def test_a_sample_just_below_a_half_rounds_down():
    x = np.array([np.nextafter(0.5, 0), 0.5, -0.5, np.nextafter(-0.5, -1)])
    vectors = port_vectors(FixedPoint(LMS(mu=0), data_range=32768), x, x, weights=[1])
    assert vectors.input.tolist() == vectors.output.tolist() == [0, 1, 0, -1]


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_any_split_and_a_pickle_give_the_same_bits(rule):
    x, d = eventful(9)
    stream, whole = Filter(FixedPoint(rule), 9, warn=False), Filter(FixedPoint(rule), 9, warn=False)
    outputs = []
    for block in np.split(np.arange(len(x)), [0, 1, 1, 33, 100, 101]):
        outputs.append(stream.process(x[block], d[block]).output)
        stream = pickle.loads(pickle.dumps(stream))
    np.testing.assert_array_equal(np.concatenate(outputs), whole.process(x, d).output)
    np.testing.assert_array_equal(stream.weights, whole.weights)
    assert stream.state == whole.state and stream.state["saturated_input"] > 0


def test_the_state_is_the_saturation_counts_alone():
    stream = Filter(FixedPoint(LMS(mu=0), data_range=1), 2, warn=False)
    stream.process([0.5, 3, -1, -2, 1], [0, 0, 5, 0, 0])
    counts = {"input": 3, "desired": 1, "output": 0, "error": 0, "weights": 0}
    assert stream.state == {f"saturated_{name}": count for name, count in counts.items()}


def test_a_filter_pickled_by_the_first_release_carries_on():
    """It had run on the first 150 samples."""
    x, d = eventful(9)
    stream = pickle.loads(
        (Path(__file__).parent / "samples/version_1/fixed_point_filter.pickle").read_bytes()
    )
    whole = adapt(FixedPoint(LqLMS(mu=0.5), data_bits=32, weight_bits=32), x, d, 9, warn=False)
    np.testing.assert_array_equal(stream.process(x[150:], d[150:]).output, whole.output[150:])
    assert stream.state == whole.state


def test_single_precision_data_lose_no_weight_bits():
    x, d = (signal[:230].astype(np.float32) for signal in eventful(5))
    rule = FixedPoint(LqLMS(mu=0.5), weight_bits=32)
    stream, exact = Filter(rule, 5, warn=False), adapt(rule, x.astype(float), d, 5, warn=False)
    np.testing.assert_array_equal(stream.process(x[:200], d[:200]).output, exact.output[:200])
    np.testing.assert_array_equal(stream.process(x[200:].astype(float), d[200:]).weights, exact.weights)


@pytest.mark.parametrize("rule", [LqLMS(q=1, mu=0.149), LqLMS(q=3, mu=0.2), LqLMS(q=np.inf, mu=0.127), LMS()])
def test_the_defaults_follow_the_papers_experiment(rule):
    floating, fixed = (Experiment(rule=r, trials=20).run() for r in (rule, FixedPoint(rule)))
    assert fixed.floor == pytest.approx(floating.floor, rel=0.03) and not fixed.diverged
    weights = fixed.trace.detail(7990).weights
    np.testing.assert_array_equal(weights * 2**13 % 1, 0)
    np.testing.assert_allclose(weights, floating.trace.detail(7990).weights, atol=0.05)


def test_short_weights_stall_and_truncation_biases():
    experiment = Experiment(signal=signals.White(), noise_variance=1e-6, trials=4, iterations=4000)

    def run(**settings):
        return experiment.replace(rule=FixedPoint(LqLMS(mu=0.05), **settings)).run()

    stalled, truncated = run(weight_bits=10), run(rounding="floor")
    assert stalled.floor > 1000 * run().floor
    assert stalled.trace.detail(3900).totals.sum() < 5
    assert (truncated.trace.detail(2000).weights.mean(axis=0) < 1 - 20 * 2**-13).all()


@pytest.mark.parametrize("q", [1, 2, 3, np.inf])
def test_an_echo_is_cancelled_through_pauses(q):
    rng = np.random.default_rng(0)
    loudness = np.repeat(np.tile([0.0005, 0.1, 0.04, 0.08], 5), 4000)
    x = lfilter([0.6], [1, -0.8], rng.standard_normal(len(loudness))) * loudness
    echo = lfilter(0.15 * rng.standard_normal(64) * 0.95 ** np.arange(64), 1, x)
    d = echo + 0.01 * echo.std() * rng.standard_normal(len(x))

    def reduction_db(rule):
        return 20 * np.log10(d[40_000:].std() / adapt(rule, x, d, 128).error[40_000:].std())

    rule = LqLMS(q=q)
    floating, default = reduction_db(rule), reduction_db(FixedPoint(rule))
    assert reduction_db(FixedPoint(rule, data_bits=32, weight_bits=32)) == pytest.approx(floating, abs=1)
    assert default > reduction_db(FixedPoint(rule.replace(regularization=0))) + 5
    # At q = 1 the step is spread over every tap, so it is the first to fall below half a place.
    assert (reduction_db(q15(rule)) if q == 1 else default) > floating - 5


def test_lasting_saturation_is_reported():
    x = np.random.default_rng(0).standard_normal(2000)
    with pytest.warns(DivergenceWarning, match="data_range"):
        assert adapt(FixedPoint(), (3000 * x).astype(np.int16), (1500 * x).astype(np.int16), 4).diverged
    with pytest.warns(DivergenceWarning, match="step is too large"):
        assert adapt(FixedPoint(LqLMS(mu=3)), x, 2 * x, 4).diverged
    result = adapt(FixedPoint(data_range=32768), (3000 * x).astype(np.int16), (1500 * x).astype(np.int16), 4)
    np.testing.assert_allclose(result.weights, [0.5, 0, 0, 0], atol=1e-3)


def test_saved_vectors_read_back():
    vectors, file = (
        port_vectors(FixedPoint(LqLMS(q=3)), *eventful(3), 3, history=100, warn=False),
        io.BytesIO(),
    )
    vectors.save(file)
    with zipfile.ZipFile(file) as archive:
        settings = json.loads(archive.read("settings.json"))
        samples, weights, table = (
            list(csv.DictReader(io.TextIOWrapper(archive.open(f"{name}.csv"))))
            for name in ("samples", "weights", "table")
        )
    assert (
        settings["data"] == {"bits": 16, "fraction_bits": 12} and settings["weights"]["fraction_bits"] == 13
    )
    assert settings["step"] == cut(vectors.rule.rule.mu)
    assert [int(row["error"]) for row in samples] == vectors.error.tolist()
    assert [int(row["sample"]) for row in weights] == [0, 100, 200, 260]
    assert [int(row["w2"]) for row in weights] == vectors.weights[:, 2].tolist()
    assert table[2048] == {"magnitude": "8192"}


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: FixedPoint(data_bits=33), "data_bits"),
        (lambda: FixedPoint(weight_range=0), "weight_range"),
        (lambda: FixedPoint(rounding="up"), "rounding"),
        (lambda: FixedPoint(FixedPoint()), "rule"),
        (lambda: Filter(FixedPoint(), 2**16 + 1), "taps"),
        (lambda: adapt(FixedPoint(), [1j], [1], 1), "real data"),
        (lambda: port_vectors(LMS(), [1], [1], 1), "FixedPoint"),
        (lambda: port_vectors(FixedPoint(), [1], [np.nan], 1), "NaN"),
    ],
)
def test_bad_arguments_are_named(call, name):
    with pytest.raises(ValueError, match=name):
        call()
