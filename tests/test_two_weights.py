"""The geometry and the bowl, and the views of them and of fixed point outside a server."""

import numpy as np
import pytest

from lqlms import LMS, Experiment, LqLMS, signals
from lqlms.theory.bowl import TRUTH, Bowl, race
from lqlms.theory.geometry import project, walk
from lqlms.ui.fixed_point import FixedPointView
from lqlms.ui.geometry import Geometry
from lqlms.ui.session import Session
from lqlms.ui.surface import Surface


@pytest.mark.parametrize("q", [1, 1.0001, 1.5, 2, 7, np.inf])
def test_the_ball_touches_the_line_and_does_not_cross_it(q):
    x = np.array([1.3, -0.6])
    step = project(x, 1.5, q)
    assert step.touch @ x == pytest.approx(1.5)
    assert step.radius == pytest.approx(1.5 / np.linalg.norm(x, q))
    assert 1.499 < (step.ball() @ x).max() < 1.5 + 1e-12


def test_each_step_of_a_walk_goes_its_share_of_the_way():
    run = walk(3, 0.7)
    touches = [run.projection(sample).touch for sample in range(len(run.errors))]
    np.testing.assert_allclose(np.diff(run.path, axis=0), 0.7 * np.array(touches), atol=1e-12)


def test_the_bowl_has_its_spread_and_level_contours():
    bowl = Bowl(12)
    values, vectors = bowl.modes
    assert np.linalg.cond(bowl.R) == pytest.approx(12)
    np.testing.assert_allclose(vectors @ bowl.R, values[:, None] * vectors)
    np.testing.assert_allclose(bowl.height(bowl.contour(0.3)), 0.3)


def test_a_larger_step_arrives_sooner_and_rattles_more():
    slow, fast = (race(mu, 1, (-0.8, 0.3), noise_variance=0.1).lms for mu in (0.02, 0.08))
    assert fast.arrival < slow.arrival / 3 and fast.floor > 3 * slow.floor
    # Theory's mean is μσ²·tr(R)/2, and the median of a χ² with two degrees is ln 2 of its mean.
    assert slow.floor == pytest.approx(np.log(2) * 0.02 * 0.1, rel=0.25)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "Speed costs accuracy"),
        ({"mu": 0.005}, "Too slow"),
        ({"mu": 0.56}, "LMS is unstable"),
        ({"mu": 1.1}, "zigzags"),
        ({"mu": 10, "spread": 1000}, "has reached"),
        ({"noise_variance": 0, "mu": 0.1}, "Hardly any rattle"),
        ({"start0": TRUTH[0], "start1": TRUTH[1]}, "At the optimum"),
    ],
)
def test_the_surface_says_what_to_notice(settings, words):
    assert words in Surface(**settings)._words.html


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"x0": 0, "x1": 0}, "no update"),
        ({"error": 0}, "already zero"),
        ({"x0": 1, "x1": -1}, "tie"),
        ({"x0": 1e-200, "x1": 0}, "huge"),
        ({"growth": 0}, "let it grow"),
        ({"x0": 0.2, "x1": 1.5, "mu": 2.5, "sample": 39}, "only w₁"),
    ],
)
def test_the_geometry_says_what_to_notice(settings, words):
    assert words in Geometry(**settings)._step_words.html


def test_a_view_has_its_own_q_and_leaves_another_rule_alone():
    view = Geometry(Session(Experiment(rule=LMS())))
    assert view._q_control.slider.visible
    view._q_control.slider.text = "1"
    assert "square" in view._step_words.html and view.session.experiment.rule == LMS()


@pytest.mark.parametrize(
    ("experiment", "settings", "words"),
    [
        ({}, {}, "Stalling"),
        ({}, {"weight_bits": 16}, "long enough"),
        ({}, {"weight_bits": 10, "rounding": "floor"}, "Bias"),
        ({}, {"weight_bits": 16, "data_range": 2}, "Widen the data range"),
        ({}, {"weight_bits": 16, "weight_range": 0.5}, "Widen the weight range"),
        ({}, {"weight_bits": 16, "data_bits": 7}, "Rounding noise"),
        ({"rule": LqLMS(mu=2.5)}, {}, "Floating point itself fails here. 4 of 4 trials diverged"),
        ({"taps": 128, "signal": signals.White(), "rule": LqLMS()}, {"weight_bits": 16}, "long enough"),
    ],
)
def test_fixed_point_names_the_symptom(experiment, settings, words):
    session = Session(Experiment(trials=4, iterations=4000, **experiment))
    assert words in FixedPointView(session, **settings)._words.html


def test_fixed_point_does_not_compare_floors_that_are_still_rising():
    tone = signals.Sinusoid(period=8, noise_variance=0.001)
    view = FixedPointView(Session(Experiment(signal=tone, iterations=40_000, trials=5)), weight_bits=24)
    assert "still growing" in view._words.html and view._table.html.count(">growing<") == 2
    assert not any(axis.visible for axis in view.word_length_plot.figure.axis)
    view.session.change(signal=signals.White(), iterations=2000)
    assert all(axis.visible for axis in view.word_length_plot.figure.axis)


def test_fixed_point_refuses_complex_data_in_words():
    view = FixedPointView(Session(Experiment(signal=signals.White(complex_valued=True), trials=1)))
    assert "real data only" in view._status.problem
