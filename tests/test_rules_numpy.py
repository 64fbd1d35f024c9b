"""NumPy in a user's `step` is compiled into loops. It has to mean what it means to NumPy itself."""

import types

import numpy as np
import pytest

from lqlms import Rule, adapt
from lqlms.engine import fusing

TAPS = 7


def usual(self, w, x, d, memory):
    line = x[:-1]
    y = w @ line
    w += 0.3 * (d - y) * np.conj(line) / (0.01 + np.sum(np.abs(line) ** 2))
    return y


def every_operator(self, w, x, d, memory):
    y = np.dot(w, x[:-1])
    memory[:] = 0.5 * memory + 0.01 * (d - y) * np.conj(x[:-1])
    w -= -memory
    w *= 1 - 0.01 * (np.abs(x[1:]) > 1)
    w /= 1 + 0.001 * np.abs(w)
    return y


def overlaps(self, w, x, d, memory):
    y = np.sum(w * x[:-1]) + 0.01 * np.sum(x[1:] * x[:-1])
    w += 0.02 * (d - y) * np.conj(x[:-1])
    older, same = w[1:], w[:]
    older += 0.05 * w[:-1]
    older[:] = 0.9 * older - 0.05 * w[:-1]
    w -= 0.01 * same
    w -= 0.01 * w[::-1]
    return y


def broadcasts(self, w, x, d, memory):
    y = np.sum(w[:1] * x)
    w[:] = 0.5 * w[:1] + 0.01 * d
    w += 0.01 * x[:1] * np.conj(x[:-1])
    return y


def kept_for_later(self, w, x, d, memory):
    before = 1.0 * w
    w *= 0.5
    w += before
    change = 0.02 * d * x[:-1]
    memory += change
    w[:] = 0.5 * w + change
    late = 0.1 * memory
    memory[0] = 0
    w -= late
    return np.sum(change)


def rule_with(step):
    members = {"step": step, "lookback": 1, "make_memory": lambda self, taps, dtype: np.zeros(taps, dtype)}
    return type("Mine", (Rule,), members)()


@pytest.mark.parametrize(
    ("step", "dtype"),
    [
        *((step, float) for step in (usual, every_operator, overlaps, broadcasts, kept_for_later)),
        (usual, np.float32),
        (every_operator, complex),
    ],
)
def test_a_step_gives_what_numpy_gives(step, dtype):
    real, imaginary = np.random.default_rng(1).standard_normal((2, 2, 60))
    x, d = real + 1j * imaginary if dtype is complex else real.astype(dtype)
    w, memory, line, outputs = *np.zeros((2, TAPS), dtype), np.zeros(TAPS + 1, dtype), []
    for sample, desired in zip(x, d, strict=True):
        line = np.append(sample, line[:-1])
        outputs.append(step(types.SimpleNamespace(), w, line, desired, memory))
    result, tolerance = adapt(rule_with(step), x, d, TAPS, warn=False), 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(result.output, outputs, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(result.weights, w, rtol=tolerance, atol=tolerance)


def test_no_array_expression_of_the_usual_forms_is_left_to_allocate(monkeypatch):
    def step(self, w, x, d, memory):
        y = np.sum(w * x[:-1])
        memory[:] = 0.5 * memory + 0.01 * (d - y) * x[:-1]
        w += 2 * memory
        return y

    def expressions(state):
        return sum(len([*block.find_exprs("arrayexpr")]) for block in state.func_ir.blocks.values())

    def count_around(self, state, fuse=fusing.FuseArrays.run_pass):
        counts.append(expressions(state))
        fuse(self, state)
        counts.append(expressions(state))
        return True

    counts = []
    monkeypatch.setattr(fusing.FuseArrays, "run_pass", count_around)
    adapt(rule_with(step), [1.0], [1.0], TAPS)
    assert counts == [3, 0]
