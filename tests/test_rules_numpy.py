"""NumPy in a user's `step` is compiled into loops. It has to mean what it means to NumPy itself."""

import types

import numpy as np
import psutil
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


def slices(self, w, x, d, memory):
    y, k = w @ x[:-1], int(abs(d) * 100) % 3
    w[k::3] += 0.05 * (d - y) * np.conj(x[k:-1:3])
    w[:2] *= 0.99
    memory[1:] = memory[:-1]
    memory[:1] = 0.01 * x[-1:]
    memory[::-1] -= 0.1 * memory
    memory[::2] = 0.5 * memory[3:] + 0.001 * x[::2]
    w[5:2] += x[:0]
    w[-3:] = w[-3:] + 0.01 * memory[:3]
    return y


def named_arrays(self, w, x, d, memory):
    sizes = np.abs(w)
    shares = 0.1 + sizes / (sizes.sum() + 0.5)
    same = shares
    same[0] = 0.2
    moves = shares * np.conj(x[:-1])
    wide = w[:1] * x if d.real > 0 else x[:2] * x[1:3]
    y = w @ x[:-1] + 0.01 * np.sum(wide) + 0.01 * (w * x[1:]).sum()
    w += 0.3 * (d - y) * moves / (0.1 + np.abs(moves @ x[:-1]))
    return y


def made_in_a_loop(self, w, x, d, memory):
    older, y = 0.5 * x[:-1], w @ x[:-1]
    for _ in range(3):
        newer = 0.5 * older[::-1]
        w += 0.02 * (d - y) * np.conj(newer + older)
        older = newer
    return y


def extreme_divisors(self, w, x, d, memory):
    tiny, huge = 1e-310 * (1 + abs(d)), 1.5e308 - abs(d)
    memory[:] = 0 * w
    memory += 1e-300 * x[1:] / tiny
    w -= 1e307 * x[:-1] / huge
    return 1e-10 * memory[0]


def exact_quotients(self, w, x, d, memory):
    sizes = np.abs(x[:-1])
    top, y = sizes.max(), w @ x[:-1]
    shares = sizes / top
    memory[:] = 4 * sizes / top
    w += 0.1 * (d - y) * x[:-1] * np.sqrt(1 - sizes / top)
    w += 0.01 * (4 * sizes / top >= 4) + 0.01 * (shares == 1) + 0.01 * np.floor(memory)
    return y + np.sum(np.floor(sizes / top))


def indices_from_the_end(self, w, x, d, memory):
    y = 0.0
    for i in range(-len(w), len(w), 3):
        y += w[i] * x[i - 1]
        w[i] += 0.05 * (d - y) * x[-1 - i]
    return y


def matrices(self, w, x, d, memory):
    matrix = np.outer(x, w)
    matrix += x[:-1]
    matrix -= 0.5 * x.reshape(-1, 1)
    w[:] = 0.1 * matrix[0] + 0.1 * matrix[-1]
    return np.sum(matrix)


def rule_with(step):
    members = {"step": step, "lookback": 1, "make_memory": lambda self, taps, dtype: np.zeros(taps, dtype)}
    return type("Mine", (Rule,), members)()


@pytest.mark.parametrize(
    ("step", "dtype"),
    [
        *((step, float) for step in (usual, every_operator, overlaps, broadcasts, kept_for_later, slices)),
        *((step, float) for step in (named_arrays, made_in_a_loop, extreme_divisors, indices_from_the_end)),
        *((step, float) for step in (matrices, exact_quotients)),
        *((step, np.float32) for step in (usual, slices, kept_for_later)),
        *((step, complex) for step in (every_operator, named_arrays)),
    ],
)
def test_a_step_gives_what_numpy_gives(step, dtype, taps=TAPS):
    real, imaginary = np.random.default_rng(1).standard_normal((2, 2, 60))
    x, d = real + 1j * imaginary if dtype is complex else real.astype(dtype)
    w, memory, line, outputs = *np.zeros((2, taps), dtype), np.zeros(taps + 1, dtype), []
    for sample, desired in zip(x, d, strict=True):
        line = np.append(sample, line[:-1])
        outputs.append(step(types.SimpleNamespace(), w, line, desired, memory))
    result, tolerance = adapt(rule_with(step), x, d, taps, warn=False), 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(result.output, outputs, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(result.weights, w, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("taps", [255, 256, 257])
def test_arrays_on_and_off_the_stack(taps):
    test_a_step_gives_what_numpy_gives(named_arrays, float, taps)


def test_long_arrays_are_given_back_on_every_way_out():
    def step(self, w, x, d, memory):
        doubled = 2 * x
        if d > 0:
            return doubled[0]
        squared = doubled * doubled
        return squared[0]

    x, rule, process = np.resize([1.0, -3.0], 40_000), rule_with(step), psutil.Process()
    adapt(rule, x[:2], x[:2], 2000, warn=False)
    before = process.memory_info().rss
    np.testing.assert_array_equal(adapt(rule, x, x, 2000, warn=False).output, np.resize([2, 36], len(x)))
    assert process.memory_info().rss - before < 2**26  # each array that stayed would add over 2²⁸


def test_no_array_expression_of_the_usual_forms_is_left_to_allocate(monkeypatch):
    def step(self, w, x, d, memory):
        y = np.sum(w * x[:-1])
        memory[:] = 0.5 * memory + 0.01 * (d - y) * x[:-1]
        sizes = np.abs(memory)
        w[::2] += memory[::2] / (1 + sizes.sum())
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
    assert counts == [4, 0]
