"""Rules that users write themselves."""

import collections
import copy
import math
import types

import numba
import numpy as np
import param
import pytest

import lqlms
from lqlms import LMS, Experiment, Filter, LqLMS, Rule, adapt, signals
from lqlms.engine import add_conjugate, dot

X, D = np.random.default_rng(0).standard_normal((2, 300))


class ByGain(Rule):
    mu = param.Number(0.2)
    normalized = True

    def gain(self, e):
        return self.mu * e


class ByStep(Rule):
    mu = param.Number(0.2)

    def step(self, w, x, d, memory):
        y = dot(w, x)
        add_conjugate(w, self.mu / self.power * (d - y), x)
        return y


class ByNumPy(ByStep):
    def step(self, w, x, d, memory):
        y = np.sum(w * x)
        w += self.mu / self.power * (d - y) * np.conj(x)
        return y


@pytest.mark.parametrize("kind", [ByGain, ByStep, ByNumPy])
def test_each_style_gives_nlms(kind):
    nlms = LqLMS(mu=0.2, regularization=0)
    for x, d in (X, D), (X + 1j * D, D[::-1] - 1j * X):
        np.testing.assert_allclose(adapt(kind(), x, d, 7).error, adapt(nlms, x, d, 7).error, atol=1e-10)
    own, built_in = (Experiment(rule=rule, trials=4, iterations=400).run() for rule in (kind(), nlms))
    np.testing.assert_allclose(own.excess_mse, built_in.excess_mse, rtol=1e-8)


@pytest.mark.parametrize("kind", [ByGain, ByStep])
def test_step_matching_finds_the_same_step(kind):
    experiment = Experiment(rule=LqLMS(mu=0.3), signal=lqlms.signals.White())
    assert experiment.matched_step(kind()) == pytest.approx(0.3, rel=0.1)


def test_redefining_a_class_takes_the_new_code():
    cell = "class Mine(Rule):\n    def gain(self, e):\n        return {} * e"
    for factor in 0.25, 0.5:
        notebook = {"Rule": Rule, "__name__": "__main__"}
        exec(cell.format(factor), notebook)
        assert adapt(notebook["Mine"](), [1.0], [1.0], 1).weights == [factor]


def test_state_is_kept_and_reported():
    class Counting(Rule):
        def initial_state(self, taps):
            return {"total": 0.0}

        def gain(self, e):
            self.total += e
            return 0 * e

    stream = Filter(Counting(), 2)
    first, second = stream.process([1, 1], [1, 2]), stream.process([1], [4])
    assert (first.state, second.state, stream.state) == ({"total": 3}, {"total": 7}, {"total": 7})
    assert Counting().cost(4) is None


def helper(e):
    return e


def misspelt(self, e):
    return self.mew * e


def uncompiled_helper(self, e):
    return helper(e)


def unsupported_call(self, e):
    return math.fsum([e])


def forgets_to_return(self, e):
    if e > 0:
        return None
    return e


def returns_pair(self, e):
    return e, e


def returns_complex(self, e):
    return 1j * e


def changes_param(self, e):
    self.mu *= 0.5
    return e


def changes_engine(self, e):
    self.taps = 99
    return e


def loses_fraction(self, e):
    self.count = 0.5 * e
    return e


def lacks_error(self):
    return 0.0


def rebinds(self, w, x, d, memory):
    w = w + self.mu * x
    return d


def writes_input(self, w, x, d, memory):
    x[0] = 0
    return d


def strided(self, w, x, d, memory):
    return dot(w, x[::-1])


def writes_past_the_end(self, w, x, d, memory):
    w[self.sample] = 1
    return d


def product_with_older_samples(self, w, x, d, memory):
    return w @ x[1:]


def update_of_another_length(self, w, x, d, memory):
    w += 0.1 * x[1:]
    return d


def plain_array_of_another_length(self, w, x, d, memory):
    w += x[::2]
    return d


def loop_past_the_end(self, w, x, d, memory):
    y = 0.0
    for i in range(self.taps):
        y += w[i] * x[i + 1]
    return y


def before_the_start(self, w, x, d, memory):
    return w[-1 - len(w)]


def slice_of_another_length(self, w, x, d, memory):
    w[1:] = 0.5 * x
    return d


def column(self, w, x, d, memory):
    w += x.reshape(-1, 1)
    return d


def matrix_of_another_shape(self, w, x, d, memory):
    matrix = np.eye(len(w))
    matrix -= np.outer(x[1:], x)
    return matrix[0, 0]


def complex_update(self, w, x, d, memory):
    w += 1j * x
    return d


def updates_input(self, w, x, d, memory):
    x[1:] += w[1:]
    return d


def short_source(self, w, x, d, memory):
    return dot(w, x[1:])


@pytest.mark.parametrize("how", ["adapt", "Experiment"])
@pytest.mark.parametrize(
    ("role", "hook", "words", "line"),
    [
        ("gain", misspelt, "it has mu,", "self.mew"),
        ("direction", misspelt, "no number 'mew'", "self.mew"),
        ("gain", uncompiled_helper, "numba.njit", "return helper(e)"),
        ("gain", unsupported_call, "fsum", "math.fsum"),
        ("gain", forgets_to_return, "one number", "return None"),
        ("gain", returns_pair, "one number", "return e, e"),
        ("gain", returns_complex, "real number", "1j * e"),
        ("gain", changes_param, "mu is read-only", "self.mu *="),
        ("gain", changes_engine, "taps is read-only", "self.taps ="),
        ("gain", loses_fraction, "whole number", "self.count ="),
        ("gain", lacks_error, "(self, e)", "def lacks_error"),
        ("step", rebinds, "in place", "w = w +"),
        ("step", writes_input, "read-only", "x[0] = 0"),
        ("step", strided, "dot", "x[::-1]"),
        ("step", writes_past_the_end, "w has 6 entries", "def writes_past_the_end"),
        ("step", product_with_older_samples, "differ in length", "def product_with_older"),
        ("step", update_of_another_length, "w has 6 entries", "def update_of_another_length"),
        ("step", plain_array_of_another_length, "differ in length", "def plain_array"),
        ("step", loop_past_the_end, "x has 6", "def loop_past_the_end"),
        ("step", before_the_start, "out of bounds", "def before_the_start"),
        ("step", slice_of_another_length, "differ in length", "def slice_of_another"),
        ("step", column, "another shape", "def column"),
        ("step", matrix_of_another_shape, "another shape", "def matrix_of_another"),
        ("step", complex_update, "complex numbers in a real array", "def complex_update"),
        ("step", updates_input, "cannot change the delay line", "def updates_input"),
        ("step", short_source, "shorter", "def short_source"),
    ],
)
def test_a_mistake_in_a_hook_names_its_line(role, hook, words, line, how):
    members = {"mu": param.Number(0.1), role: hook}
    if role == "direction":
        members["gain"] = ByGain.gain
    if hook is loses_fraction:
        members["initial_state"] = lambda self, taps: {"count": 0}
    with pytest.raises(ValueError) as caught:
        rule = type("Mine", (Rule,), members)()
        adapt(rule, X, D, 6) if how == "adapt" else Experiment(rule=rule, trials=4, iterations=50).run()
    problem, place = str(caught.value).split("\n")
    assert words in problem and len(problem) < 300
    assert line in place and __file__ in place


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"gain": None}, "must define gain"),
        ({"step": ByStep.step}, "no use for gain"),
        ({"power": param.Number(3)}, "'power'"),
        ({"leak": param.Number(0.99)}, "'leak'"),
        ({"regularization": param.Number(1e-6)}, "engine's guard"),
        ({"lookback": -1}, "lookback must be a whole number, at least 0"),
        ({"shape": param.List([1])}, "shape must be"),
        ({"initial_state": lambda self, taps: {"damping": 1.0}}, "'damping'"),
        ({"initial_state": lambda self, taps: {"old": np.zeros(taps)}}, "make_memory"),
        ({"make_memory": lambda self, taps, dtype: [0.0]}, "an array or a tuple"),
    ],
)
def test_a_mistake_in_the_class_is_named(members, words):
    with pytest.raises(ValueError, match=words):
        adapt(type("Mine", (ByGain,), members)(), X, D, 4)


def test_a_rule_for_real_data_is_told_how_to_say_so():
    class Clipped(Rule):
        def gain(self, e):
            return 0.01 * min(e, 1.0)

    with pytest.raises(ValueError, match="accepts_complex = False"):
        adapt(Clipped(), X * 1j, D, 4)


def test_a_step_that_has_run_is_not_called_on_part_of_a_filter_unchecked():
    whole = ByNumPy.step

    class Half(ByNumPy):
        def step(self, w, x, d, memory):
            return whole(self, w[:2], x[:2], d, memory)

    adapt(ByNumPy(), X, D, 6)
    with pytest.raises(ValueError, match="numba.njit"):
        adapt(Half(), X, D, 6)


def test_an_error_of_the_hooks_own_arrives_as_it_is_and_resets_nothing():
    class Picky(Rule):
        def gain(self, e):
            if abs(e) > 50:
                raise ValueError("clipped")
            return 0.05 * e

    stream = Filter(Picky(), 3)
    weights = stream.process(X, D).weights
    with pytest.raises(ValueError, match="^clipped$"):
        stream.process([1.0], [99.0])
    assert stream.samples == len(X) and np.array_equal(stream.weights, weights)


def test_memory_of_any_shape_survives_a_change_of_type():
    class Counting(Rule):
        def make_memory(self, taps, dtype):
            return np.zeros(64 // dtype.itemsize, dtype)

        def step(self, w, x, d, count):
            count[0] += 1
            return count[0]

    stream = Filter(Counting(), 3, warn=False)
    stream.process(X.astype(np.float32), D.astype(np.float32))
    assert stream.process([1.0], [1.0]).output == [len(X) + 1]


def test_a_subclass_never_runs_its_parents_gain():
    class Halved(LMS):
        def gain(self, e):
            return self.mu * e / 2

    with pytest.raises(ValueError, match="no number 'mu'"):
        adapt(Halved(), X, D, 4)


@numba.njit
def _annealing(state):
    return 1 / (1 + state.sample / 20)


_HELPERS = types.ModuleType("helpers")
_HELPERS.fading = _annealing


class ThroughAModule(Rule):
    def gain(self, e):
        return 0.05 * e * _HELPERS.fading(self)


class ThroughAnInnerFunction(Rule):
    def gain(self, e):
        def fading():
            return 1 / (1 + self.sample / 20)

        return 0.05 * e * fading()


class ThroughAnAlias(Rule):
    def gain(self, e):
        state = self
        return 0.05 * e / (1 + state.sample / 20)


class StateNamedLikeItsHook(Rule):
    def initial_state(self, taps):
        return {"gain": -1.0}

    def gain(self, e):
        self.gain += 1
        return 0.05 * e / (1 + self.gain / 20)


@pytest.mark.parametrize(
    "kind", [ThroughAModule, ThroughAnInnerFunction, ThroughAnAlias, StateNamedLikeItsHook]
)
def test_an_experiment_keeps_each_trials_state_however_a_hook_reaches_it(kind):
    experiment = Experiment(rule=kind(), signal=signals.White(), noise_variance=0, iterations=200, trials=4)
    scenario, excess = experiment.scenario, np.zeros(200)
    for x, w in zip(scenario.inputs(range(4), 5), scenario.starting_weights(range(4)), strict=True):
        for k in range(200):
            line = x[k : k + 6][::-1]
            error = (1 - w) @ line
            excess[k] += error**2 / 4
            w = w + 0.05 * error / (1 + k / 20) * line
    np.testing.assert_allclose(experiment.run().excess_mse, excess, rtol=1e-9)


class ByPeak(Rule):
    def gain(self, e):
        return 0.5 * e

    def direction(self, x):
        return x / self.peak_power


def test_a_direction_finds_its_own_sample_in_the_peak_power():
    assert adapt(ByPeak(), [2.0], [3.0], 1).weights == [0.5 * 3 * 2 / 4]


Velocity = collections.namedtuple("Velocity", "now")


class NamedMemory(Rule):
    def make_memory(self, taps, dtype):
        return Velocity(np.zeros(taps, dtype))

    def step(self, w, x, d, memory):
        memory.now[0] += x[0]
        return memory.now[0]


def test_a_named_tuple_of_memory_keeps_its_names_in_a_copy():
    stream = Filter(NamedMemory(), 1, warn=False)
    stream.process([1.0], [0.0])
    assert copy.copy(stream).process([2.0], [0.0]).output == [3]
