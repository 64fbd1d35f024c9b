import math
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from lqlms import LMS, Experiment, FixedPoint, LqLMS, signals, systems
from lqlms.sweeping import sweep

SMALL = Experiment(signal=signals.White(), iterations=1000, trials=8)
GRID = {"q": [1, 2, math.inf], "mu": [1e-4, 0.1, 0.3, 3]}


@pytest.fixture(scope="module")
def table():
    return sweep(SMALL, **GRID, workers=1, progress=False)


def test_each_row_is_that_cells_own_run(table):
    assert list(table) == ["q", "mu", "floor", "floor_db", "time", "settled", "diverged", "growing"]
    assert list(table["mu"]) == GRID["mu"] * 3
    for row in table.query("mu < 3").itertuples():
        assert row.floor == SMALL.replace(rule=LqLMS(q=row.q, mu=row.mu)).run().floor


def test_diverged_and_unsettled_cells_do_not_spoil_the_rest(table):
    assert list(table["diverged"]) == [0, 0, 0, 8] * 3
    assert list(table["settled"]) == list(table["time"].notna()) == [False, True, True, False] * 3
    assert list(table["floor_db"].isna()) == [False, False, False, True] * 3


@pytest.mark.parametrize("workers", [None, 2, 5])
def test_the_numbers_do_not_depend_on_the_number_of_threads(table, workers):
    pd.testing.assert_frame_equal(
        sweep(SMALL, GRID, workers=workers, progress=False), table, check_exact=True
    )


def test_cells_that_take_turns_keep_their_own_numbers():
    """They have several batches, and not equally many."""
    grid = {"system": [[1, 2], systems.Echo()], "change_at": [0.5], "trials": [70, 3, 41] * 3}
    result = sweep(SMALL, grid, measure=lambda run: {"curve": run.excess_mse}, workers=1, progress=False)
    changing = systems.Given([1, 2], change_at=0.5), systems.Echo(change_at=0.5)
    expected = [SMALL.replace(system=system, trials=n).run() for system in changing for n in grid["trials"]]
    np.testing.assert_array_equal(list(result["curve"]), [run.excess_mse for run in expected])


def test_on_other_processes(table):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        pd.testing.assert_frame_equal(
            sweep(SMALL, GRID, executor=pool, progress=False), table, check_exact=True
        )


def test_on_a_dask_cluster(table):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # any free port for its health routes
    )  # fmt: skip
    with cluster, distributed.Client(cluster) as client:
        result = sweep(SMALL, GRID, executor=client.get_executor(), progress=False)
    pd.testing.assert_frame_equal(result, table, check_exact=True)


def test_any_setting_and_any_measure():
    grid = {
        "rule": [LMS(), LqLMS()],
        "signal.noise_variance": [0.1],
        "period": [10],
        "mu": [0.05],
        "taps": np.arange(2, 4),
    }
    before = Experiment(iterations=500, trials=4)
    result = sweep(before, grid, measure=lambda run: {"miss": run.weight_error[-1]}, progress=False)
    signal = signals.Sinusoid(period=10, noise_variance=0.1)
    assert (
        result["miss"][1] == before.replace(rule=LMS(mu=0.05), signal=signal, taps=3).run().weight_error[-1]
    )
    assert list(result["rule"]) == ["LMS()"] * 2 + ["LqLMS()"] * 2
    assert before.settings == Experiment(iterations=500, trials=4).settings


@pytest.mark.parametrize("name", ["mu", "rule.mu", "rule.rule.mu"])
def test_a_setting_of_the_rule_inside_a_rule(name):
    grid = {"rule.rule": [LMS(), LqLMS(q=1)], "weight_bits": [8], name: [0.05]}
    result = sweep(SMALL.replace(rule=FixedPoint()), grid, progress=False)
    expected = [FixedPoint(rule.replace(mu=0.05), weight_bits=8) for rule in grid["rule.rule"]]
    assert list(result["floor"]) == [SMALL.replace(rule=rule).run().floor for rule in expected]


def test_holoviews_plots_the_table(table):
    import holoviews as hv

    figure = hv.render(hv.HeatMap(table, ["q", "mu"], "floor_db"), backend="bokeh")
    drawn = figure.renderers[0].data_source.data["zvalues"]
    assert np.sort(drawn) == pytest.approx(np.sort(table["floor_db"]), nan_ok=True)


def test_the_bar_is_shown_unless_turned_off(capsys):
    sweep(SMALL, mu=[0.1, 0.2])
    assert "2/2" in capsys.readouterr().err
    sweep(SMALL, mu=[0.1, 0.2], progress=False)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("options", [{"workers": 1}, {"workers": 2}, {"executor": ThreadPoolExecutor(1)}])
def test_progress_can_stop_a_sweep(options):
    started = []

    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    def slowly(run):
        started.append(run)
        threading.Event().wait(0.01)
        return {}

    with pytest.raises(KeyboardInterrupt):
        sweep(SMALL, seed=range(100), mu=[0.1], measure=slowly, progress=stop, **options)
    assert len(started) < 50


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a setting to vary"),
        ({"mu": 0.1}, "mu must be a sequence of at least one value; got 0.1"),
        ({"mu": []}, "mu must be a sequence"),
        ({"mu": [0.1, -1]}, "mu must be .* got -1"),
        ({"step": [1]}, "rule.mu.*got 'step'"),
        ({"grid": {"rule.mu": [1]}, "mu": [1]}, "a different one"),
        ({"grid": {"mu": [1]}, "mu": [1]}, "give it once"),
        ({"grid": [1, 2]}, "grid must map"),
        ({"seed": range(10**12)}, "at most 1,000,000 cells"),
        ({"mu": [1], "workers": 0}, "workers must be"),
        ({"mu": [1], "executor": 4}, "executor must be"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(arguments, message):
    with pytest.raises(ValueError, match=message):
        sweep(SMALL, measure=pytest.fail, **arguments)
