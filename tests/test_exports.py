"""Exported tables, figures and scripts, and the command that writes them."""

import csv
import json
import math
import runpy
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from lqlms import LMS, Experiment, LqLMS, Rule, cli, signals, sweep
from lqlms.parameters import Real
from lqlms.sharing.exports import (
    SUFFIXES,
    draw_curves,
    export,
    load_results,
    load_settings,
    read_link,
    save_settings,
)

SMALL = Experiment(rule=LqLMS(q=3, mu=0.2), iterations=300, trials=4, seed=5)
DIVERGING = SMALL.replace(rule=LMS(mu=50), signal=signals.White())


class Halved(Rule):
    mu = Real(0.1)

    def gain(self, e):
        return self.mu * e / 2


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_tables_hold_every_digit_for_other_programs():
    experiments = [SMALL, SMALL.replace(iterations=200, trials=1), DIVERGING]
    table = pd.read_csv(export(experiments, "c.csv", theory=True), comment="#", dtype=str).map(float)
    with np.load(export(experiments, "c.npz", theory=True)) as archive:
        for columns in table, archive, load_results("c.csv").columns:
            for number, experiment in enumerate(experiments, 1):
                wanted = np.pad(
                    experiment.run().excess_mse, (0, 300 - experiment.iterations), constant_values=np.nan
                )
                np.testing.assert_array_equal(columns[f"excess_mse_{number}"], wanted)
            np.testing.assert_array_equal(columns["theory_1"], SMALL.predict().excess_mse)
            assert np.isnan(columns["standard_error_2"]).all() and "theory_3" not in columns
        assert [curve["diverged"] for curve in json.loads(str(archive["about"]))["curves"]] == [0, 0, 4]
    assert [e.settings for e in load_settings("c.csv").experiments] == [e.settings for e in experiments]


def test_a_run_exports_as_its_experiment_does():
    assert export(SMALL.run(), "run.csv").read_bytes() == export(SMALL, "experiment.csv").read_bytes()


def test_a_link_exports_the_first_screens_curves():
    export(read_link("?v=1&pin=q:2,mu:1"), "c.npz")
    rules = [experiment.rule for experiment in load_settings("c.npz").experiments]
    assert [(rule.q, rule.mu) for rule in rules] == [(math.inf, 0.127), (2, 0.2), (1, 0.149), (2, 1)]


def test_labels_stay_text():
    labels = ['=1+1,=2+2;@A1," -3', "_a $\\frac$ </script><b>\n'''"]
    source = dict(zip(labels, [SMALL, SMALL.replace(seed=1)], strict=True))
    assert [curve["label"] for curve in load_results(export(source, "c.csv")).curves] == labels
    for delimiter in ",;":
        with open("c.csv") as file:
            cells = [cell.strip(' "\\') for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert list(runpy.run_path(str(export(source, "c.py")))["runs"]) == labels
    assert "</script><b>" not in export(source, "c.html").read_text(encoding="utf-8")
    assert ElementTree.parse(export(source, "c.svg")).getroot().tag.endswith("svg")


def test_the_script_gives_the_same_numbers_in_a_fresh_process():
    own_data = SMALL.replace(
        signal=np.random.default_rng(1).standard_normal(99), system=[1, 0.5j], rule=LMS()
    )
    source = [SMALL, SMALL.replace(rule=LqLMS(q=math.inf), start="zero"), own_data, SMALL]
    columns = load_results(export(source, "c.npz", compare="floor")).columns
    script = export(source, "c.py", compare="floor").read_text(encoding="utf-8")
    assert len(script.splitlines()) < 45
    ending = "\nimport numpy; numpy.save('again', [run.excess_mse for run in runs.values()])"
    subprocess.run([sys.executable, "-c", script + ending], check=True, capture_output=True)
    np.testing.assert_array_equal(np.load("again.npy"), [columns[f"excess_mse_{n}"] for n in range(1, 8)])


def test_a_users_rule_exports_and_its_script_says_what_to_do():
    experiment = SMALL.replace(rule=Halved(mu=0.2))
    for suffix in SUFFIXES:
        assert export(experiment, f"c{suffix}").stat().st_size
    wanted = SMALL.replace(rule=LMS(mu=0.1)).run().excess_mse
    np.testing.assert_allclose(load_results("c.csv").columns["excess_mse_1"], wanted, 1e-9)
    with pytest.raises(SystemExit, match="Halved is your own code: replace this line"):
        runpy.run_path("c.py")
    with open("c.py", encoding="utf-8") as file:
        mended, names = "".join(line for line in file if "SystemExit" not in line), {"Halved": Halved}
    exec(mended, names)
    np.testing.assert_allclose(next(iter(names["runs"].values())).excess_mse, wanted, 1e-9)


def test_the_figure_draws_the_curves_and_says_what_diverged():
    (axes,) = draw_curves([SMALL, DIVERGING], size=(7, 4)).axes
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), SMALL.run().excess_mse)
    assert [text.get_text() for text in axes.get_legend().get_texts()] == [
        "q = 3, μ = 0.2, Sinusoid",
        "LMS, μ = 50, White (4 of 4 diverged)",
    ]
    assert axes.get_yscale() == "log" and axes.get_ylim()[1] < 1e6


def test_curves_that_differ_in_any_setting_get_labels_that_differ():
    others = [
        SMALL.replace(rule=SMALL.rule.replace(**change))
        for change in ({"regularization": 0}, {"mu": 0.20001})
    ]
    curves = load_results(export([SMALL, *others, SMALL.replace(seed=6)], "c.npz")).curves
    assert len({curve["label"] for curve in curves}) == 4


def test_figures_are_repeatable_vectors_with_their_settings():
    assert export(SMALL, "a.svg").read_bytes() == export(SMALL, "b.svg").read_bytes()
    drawing = ElementTree.parse("a.svg")
    assert drawing.find(".//{*}image") is None
    assert json.loads(drawing.find(".//{*}description").text)["experiment"]["seed"] == 5
    pdf = export(SMALL, "a.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/MediaBox [ 0 0 360 230.4 ]" in pdf


@pytest.mark.parametrize(
    "change", [{"iterations": 1, "trials": 1}, {"signal": [0.0], "noise_variance": 0}, DIVERGING.settings]
)
@pytest.mark.parametrize("suffix", [".svg", ".html"])
def test_odd_experiments_export(change, suffix):
    assert export(SMALL.replace(**change), f"c{suffix}", compare="floor", theory=True).stat().st_size


@pytest.mark.parametrize(
    ("source", "path", "options", "named"),
    [
        (SMALL, "c.docx", {}, "path must end in"), ([], "c.csv", {}, "source must be"),
        (LqLMS(), "c.csv", {}, "source must be"), ("text", "c.csv", {}, "source must be"),
        (SMALL, "c.csv", {"compare": "up"}, "^compare must be one of floor"),
        (SMALL, "c.svg", {"size": 3}, "size must be"), (SMALL, "c.svg", {"size": (3, 0)}, "size must be"),
    ],
)  # fmt: skip
def test_bad_arguments_are_named_and_leave_no_file(source, path, options, named, tmp_path):
    with pytest.raises(ValueError, match=named):
        export(source, path, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".csv", ".npz"])
def test_a_table_that_is_cut_short_or_foreign_is_refused(suffix):
    path = export(SMALL, f"c{suffix}")
    whole = path.read_bytes()
    for content in (
        b"",
        b"a,b\n1,2\n",
        whole[:100],
        whole[: whole.rindex(b"\n", 0, len(whole) // 2) + 1],
        whole[:-5],
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a whole"):
            load_results(path)


def test_nothing_is_overwritten_unasked():
    before = export(SMALL, "c.csv").read_bytes()
    with pytest.raises(FileExistsError):
        export(DIVERGING, "c.csv")
    assert (
        export(SMALL, "d.csv").read_bytes()
        == before
        != export(DIVERGING, "c.csv", overwrite=True).read_bytes()
    )


def test_the_command_writes_what_the_library_writes(capsys, tmp_path):
    save_settings([SMALL, DIVERGING], "s.json")
    assert cli.main(["run", "s.json", "-o", "a.csv", "a.svg", "--json"]) == 0
    first, second = json.loads(capsys.readouterr().out)["curves"]
    assert first["floor"] == SMALL.run().floor and (second["floor"], second["diverged"]) == (None, 4)
    for suffix in ".csv", ".svg":
        assert (tmp_path / f"a{suffix}").read_bytes() == export([SMALL, DIVERGING], f"b{suffix}").read_bytes()
    assert cli.main(["run", "?q=2&mu=5&iterations=300&view.compare=none"]) == 0
    assert "NLMS needs μ below 2" in capsys.readouterr().out


def test_slow_divergence_is_named_wherever_a_floor_is_given(capsys):
    tone = signals.Sinusoid(period=8, noise_variance=0.001)
    drifting = Experiment(rule=LqLMS(q=np.inf, mu=0.05), signal=tone, iterations=100_000, trials=20)
    save_settings(drifting, "s.json")
    assert cli.main(["run", "s.json", "-o", "a.npz", "a.py"]) == 0
    printed = capsys.readouterr().out
    assert "growing" in printed.splitlines()[1] and "<" not in printed
    assert "diverging slowly" in load_results("a.npz").curves[0]["note"]
    assert "still growing" in draw_curves(drifting).axes[0].get_legend_handles_labels()[1][0]
    runpy.run_path("a.py")
    assert "still growing" in capsys.readouterr().out
    assert sweep(drifting, q=[2, np.inf], progress=False)["growing"].tolist() == [False, True]


@pytest.mark.parametrize(
    "arguments",
    [
        ["missing.json"], ["?q=0"], ["s.json", "-o", "a.csv", "a.doc"],
        ["s.json", "-o", "s.json", "--overwrite"],
        ["s.json", "-o", "a.csv", "a.svg", "--size", "0", "0"], ["s.json", "-o", "a.csv", "a.csv"],
    ],
)  # fmt: skip
def test_a_failing_command_says_why_in_one_line_and_writes_nothing(arguments, capsys, tmp_path):
    save_settings(SMALL, "s.json")
    assert cli.main(["run", *arguments]) == 1
    assert capsys.readouterr().err.count("\n") == 1 and [path.name for path in tmp_path.iterdir()] == [
        "s.json"
    ]
