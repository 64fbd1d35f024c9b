"""The course: each notebook runs in a real kernel, its text is true, and its exercises mark rightly."""

import ast
import functools
import importlib.util
import json
import re
import secrets
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell
from playwright.sync_api import expect

from lqlms import LqLMS, direction, signals
from lqlms.course import averages, check
from lqlms.course.exercises import MARKERS

COURSE = Path(__file__).parent.parent / "notebooks"
NOTEBOOKS = {int(path.name[0]): path for path in sorted(COURSE.glob("[0-9]-*.ipynb"))}

# Words from a notebook's text, and what must then hold among its variables once it has run.
CLAIMS = {
    1: {
        "We have found the box": "np.allclose([np.linalg.solve(R, p), wiener(x, d, 2)], [1, 0.5], atol=0.01)",
        r"steep axis with $\lambda = 5/3$": "np.allclose(np.linalg.eigvalsh(R), [1 / 3, 5 / 3], rtol=0.01)",
        "Our bowl has": "np.allclose(figures.Bowl().spread, 5)",
        "= 0.6$, and the path zigzags": "[zigzags(mu) for mu in (0.59, 0.61)] == [False, True]",
        "= 1.2$, and the path explodes": "[descend(mu).diverged for mu in (1.19, 1.21)] == [False, True]",
        "the formula is within 10%": "np.allclose(floors[steps <= 0.02], formula[steps <= 0.02], rtol=0.1)",
        "the floor pulls away": "floors[-1] > 2 * formula[-1]",
        r"at $\mu = 0.8$ it diverges": "bowl.replace(rule=LMS(mu=0.8)).run().diverged > 90",
        "Halve the step and you halve the floor": (
            "near(settle(bowl, LMS(mu=0.01)).floor * 2, floors[2], 0.1)"
        ),
        "wait at least twice as long": (
            "settle(small_steps, LMS(mu=0.01)).time >= 2 * settle(small_steps).time"
        ),
        "a step that was safe now diverges": (
            "Experiment(rule=LMS(mu=0.02), signal=signals.White(variance=100), taps=2).run().diverged"
        ),
    },
    2: {
        "All four remove the whole error": "np.allclose(steps @ X, e)",
        "the smallest entries run down the diagonal": "list(sizes.argmin(axis=0)) == [0, 1, 2, 3]",
        "They come close, and none gets below": "1 <= rivals.min() * np.linalg.norm(X, 3) / e < 1.001",
    },
    3: {
        "within 10% of the reconstructed": (
            "np.allclose([r.mu for r in rules], [0.127, 0.2, 0.149], rtol=0.1)"
        ),
        "All three end near −29.4 dB": "all(abs(db(s.floor) + 29.4) < 0.3 for s in standings(paper))",
        "about 900 iterations, NLMS in about 1,800 and Nagumo–Noda in about 3,200": (
            "np.allclose([s.time for s in standings(paper)], [900, 1800, 3200], rtol=0.05)"
        ),
        "over in the first hundred iterations": "paper.run().excess_mse[[0, 100]] @ [1, -30] > 0",
        "their eigenvalue is its variance, 0.01": "np.allclose(np.linalg.eigvalsh(R)[:4], 0.01, rtol=0.03)",
        "a spread of about 200": "near(np.linalg.cond(R), 200, 0.05)",
        "two to five times those of NLMS": "all(2 < ratio < 5 for ratio in modes[0, :4] / modes[1, :4])",
        "fall in the order of the race": "waits == sorted(waits)",
        r"\approx 0.01/3": "np.allclose(modes[1, :4], 0.01 / 3, rtol=0.06)",
        "draws level at a variance of about 0.1": "near(*times[levels.index(0.1), :2], 0.12)",
        "at 1 the single-coefficient rule is last": "times[-1].argmax() == 0",
        "about twice as long as NLMS": "near(standings(white)[0].time, 2 * standings(white)[1].time, 0.15)",
        "At 0.9 NLMS is still ahead": "np.diff(race(paper.replace(signal=signals.AR1(pole=0.9))))[0] < 0",
    },
    4: {
        "Only $q = 2$ reaches 2": "all((limit(q, 16) > 1.99) == (q == 2) for q in exponents)",
        "stays near 1.3 at any length": "np.allclose([limit(1, n) for n in (6, 64, 512)], 1.3, atol=0.06)",
        "0.9 at 6 taps, 0.5 at 16 and 0.2 at 64": (
            "[round(limit(np.inf, n), 1) for n in (6, 16, 64)] == [0.9, 0.5, 0.2]"
        ),
        "should wreck a 64-tap": (
            "[white.replace(rule=LqLMS(q=q, mu=0.5)).run().diverged for q in (2, np.inf)] == [0, 20]"
        ),
        "trust in itself fall": (
            "[Experiment(rule=LqLMS(q=np.inf, mu=m)).predict().trust for m in (0.127, 1)] == ['good', 'poor']"
        ),
        "theory is within 0.5 dB": (
            "all(worst_gap(case.replace(signal=s)) < 0.5 for s in (signals.White(), signals.Sinusoid()))"
        ),
        "off by more than 1 dB": "worst_gap(case) > 1",
        "least eigenvalue is about −0.0002": "round(least[np.inf], 4) == -0.0002 and least[2] > 0",
        "that step is zero": "trap.step_limit() == 0",
        "Then the bad modes take over": "trap.run().floor > 10 * trap.run().excess_mse[1000:3000].mean()",
        "A smaller step only slows": "all(r.weight_error[-1] > 5 * r.weight_error[0] for r in runs.values())",
        "move $q$ down to 4": "trap.replace(rule=LqLMS(q=4, mu=0.1)).run().weight_error[-1] < 0.5",
        "a period of 8.1": "trap.replace(signal=tone.replace(period=8.1)).run().weight_error[-1] < 0.5",
    },
    5: {
        "about eight seconds": "near(len(call.mic), 64_000, 0.02)",
        "noise 40 dB below the echo": (
            "near(db(call.mic.var() / np.var(call.mic - np.convolve(call.far, call.path)[:"
            " len(call.mic)])), 40, 0.01)"
        ),
        "NLMS removes 38 dB": "round(call.erle(canceller.rule)) == 38",
        "0.03 by default": "LqLMS().regularization == 0.03",
        "scores below 10 dB": "call.erle(bare.rule) < 10",
        "above 35 dB for every step from 0.1 to 1": "min(scores['q = 2'][steps.index(0.1) : -1]) > 35",
        "peaks near 25 dB": "round(np.nanmax(scores['q = 1'])) == 25",
        r"has diverged by $\mu = 0.2$": "np.isnan(scores['q = 1'][steps.index(0.2)])",
        "on white input it is stable beyond 1": (
            "Experiment(rule=LqLMS(q=1), signal=signals.White(), taps=128).step_limit() > 1"
        ),
        "peaks near 19 dB": "round(np.nanmax(scores['q = ∞'])) == 19",
        "still learning when the call ends": (
            "all(np.diff([call._replace(far=call.far[:n], mic=call.mic[:n]).erle(best[name]) for n in"
            " (32_000, None)]) > 1"
            " for name in ('q = 1', 'q = ∞'))"
        ),
        "from 262 operations to 7": "(costs['q = 2'].update.total, costs['q = ∞'].update.total) == (262, 7)",
        "the total only halves": "near(costs['q = 2'].total, 2 * costs['q = ∞'].total, 0.05)",
        "For the same arithmetic": "near(short.cost(64).total, costs['q = ∞'].total, 0.01)",
        "more than 15 dB better": "call.erle(short, 64) - np.nanmax(scores['q = ∞']) > 15",
        "16 bits cost NLMS less than 1 dB": "call.erle(nlms) - call.erle(on_chip(nlms, 16)) < 1",
        "they cost it more than 20 dB": "call.erle(nlms) - call.erle(on_chip(nlms, 16, 'floor')) > 20",
        "at 12 bits the filter diverges": "np.isnan(call.erle(on_chip(nlms, 12, 'floor')))",
        "needs fewer bits to reach its own ceiling": (
            "np.diff([np.argmax(np.array(c) > c[-1] - 2) for c in list(by_bits.values())[:2]]) > 0"
        ),
        "13 were enough": "call.erle(on_chip(nlms, 12)) < 35 < call.erle(on_chip(nlms, 13))",
        "NLMS takes $4L + 5$": "nlms.cost(73).total == 4 * 73 + 5",
    },
    6: {
        "the two are within 1 dB": (
            "abs(lead(on_amplifier(neuron.replace(signal=signals.White(variance=0.01))))) < 1"
        ),
        "more than 20 dB lower": "lead(on_amplifier(neuron)) > 20",
        "no smaller step will lower that floor": (
            "near(*(learning_curve(LMS(mu=mu), *data)[-500:].mean() for mu in (0.005, 0.05)), 0.2)"
        ),
        "the longer it sits on the plateau": (
            "np.all(np.diff([np.sum(curve > 0.5) for curve in stuck.values()]) > 50)"
        ),
        "more than 15 dB below that of NLMS": "lead(on_clicks(Experiment(rule=Clipped()))) > 15",
        "The price is at the start": (
            "np.diff([curve[20:40].mean() for curve in on_clicks(Experiment(rule=Clipped())).values()]) < 0"
        ),
        "A large limit gives NLMS back": "lead(on_clicks(Experiment(rule=Clipped(limit=5)))) < 4",
        "it shadows NLMS": "near(*(s.time for s in standings(Experiment(rule=Clipped(mu=0.2)))[:2]), 0.15)",
    },
}

HELPERS = """
import json
from lqlms import signals
from lqlms.comparison import run_entry, run_reference
from lqlms.theory.descent import steepest_descent
from lqlms.ui.notebook import Explorer

db = lambda power: 10 * np.log10(power)
near = lambda value, wanted, share: abs(value / wanted - 1) < share
descend = lambda mu: steepest_descent([[1, 2 / 3], [2 / 3, 1]], [0, 0], mu, weights=[1, 1], warn=False)
zigzags = lambda mu: descend(mu).history[1, 0] < 0
settle = lambda experiment, rule=None: run_entry(experiment.replace(rule=rule or experiment.rule)).summary
standings = lambda experiment: [settle(experiment), *(run_reference(experiment, q).summary for q in (2, 1))]

lead = lambda curves: np.diff([db(curve[-500:].mean()) for curve in curves.values()])[0]

def nudge(figure, name):
    '''Move a control by one stop. Gives any problem that is then on show.'''
    frames, control, show = [], figure.controls[name], figure.view.show
    figure.view.show = lambda frame: (frames.append(frame), show(frame))
    if hasattr(control, "slider"):
        stops = control.slider.stops
        place = np.searchsorted([float(stop.replace("∞", "inf")) for stop in stops], control.value)
        control.slider.text = stops[place - 1 if place else 1]
    else:
        control.widget.value = next(o for o in control.widget.options if o != control.widget.value)
    return figure.view._status.problem or ("" if frames else "nothing was redrawn")

live = [output for output in Out.values() if isinstance(output, Explorer)]
"""


def read(number):
    return nbformat.read(NOTEBOOKS[number], 4)


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


def source(notebook, kind):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == kind)


def report(expression):
    return f"print(json.dumps({expression}))"


@functools.cache
def executed(number):
    """The notebook as it ran, and what further cells then found in its kernel."""
    notebook = read(number)
    claims = ", ".join(f"{words!r}: bool({test})" for words, test in CLAIMS[number].items())
    probes = {
        "helpers": f"{HELPERS}\n{report('[figure.view._status.problem for figure in live]')}",
        "claims": report(f"{{{claims}}}"),
        "sliders": report("[[name, nudge(figure, name)] for figure in live for name in figure.controls]"),
    }
    for exercise, solution in zip(tagged(notebook, "exercise"), tagged(notebook, "solution"), strict=True):
        code, checking = (
            re.search("```python\n(.*?)```", solution.source, re.S)[1],
            exercise.source.splitlines()[-1],
        )
        probes[checking.split('"')[1]] = code + report(checking)
    own = len(notebook.cells)
    notebook.cells += map(new_code_cell, probes.values())
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": COURSE}}).execute()
    printed = ("".join(output.get("text", "") for output in cell.outputs) for cell in notebook.cells[own:])
    del notebook.cells[own:]
    return notebook, {
        name: json.loads(text.splitlines()[-1]) for name, text in zip(probes, printed, strict=True)
    }


@pytest.mark.parametrize("number", range(1, 7))
class TestEachNotebook:
    def test_it_runs_without_a_warning_or_a_failed_figure(self, number):
        notebook, found = executed(number)
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        assert not [output.text for output in outputs if output.get("name") == "stderr"]
        assert len(found["helpers"]) >= 2 and not any(found["helpers"])

    def test_its_claims_are_in_its_text_and_true(self, number):
        notebook, found = executed(number)
        assert not [words for words in CLAIMS[number] if words not in source(notebook, "markdown")]
        assert not [words for words in CLAIMS[number] if not found["claims"][words]]

    def test_every_slider_redraws_its_figure(self, number):
        moves = executed(number)[1]["sliders"]
        assert moves and not [move for move in moves if move[1]]

    def test_exercises_open_unanswered_and_their_solutions_pass(self, number):
        notebook, found = executed(number)
        numbers = [exercise for exercise in MARKERS if exercise.startswith(f"{number}.")]
        shown = [cell.outputs[-1].data["text/plain"] for cell in tagged(notebook, "exercise")]
        assert len(shown) == len(numbers) >= 3
        assert all(text.startswith("Not answered yet") for text in shown)
        assert not [found[exercise] for exercise in numbers if found[exercise][0] != "right"]

    def test_it_is_stored_small_with_a_question_and_a_picture(self, number):
        notebook = read(number)
        _, question, picture, *_ = notebook.cells[0].source.split("\n\n")
        assert question.endswith("?**") and picture.endswith(f"(figures/{number}.png)")
        assert 3_000 < (COURSE / "figures" / f"{number}.png").stat().st_size < 150_000
        assert len(tagged(notebook, "key-figure")) == 1
        assert not any(cell.get("outputs") for cell in notebook.cells)
        assert all(
            (COURSE / link).exists() for link in re.findall(r"\]\((.+?)\)", source(notebook, "markdown"))
        )

    def test_it_imports_only_lqlms_and_its_dependencies(self, number):
        nodes = list(ast.walk(ast.parse(source(read(number), "code"))))
        modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        assert {module.partition(".")[0] for module in modules} <= {"lqlms", "numpy", "scipy", "param"}


def oldest_first_lms(x, d, taps, mu):
    w, line = np.zeros(taps), np.zeros(taps)
    for sample, desired in zip(x, d, strict=True):
        line = np.append(line[1:], sample)
        w += mu * (desired - w @ line) * line
    return w


MISTAKES = [
    ("1.1", lambda X, d: X.T @ d / len(d), "That is p itself"),
    ("1.2", lambda R: 2 / np.linalg.eigvalsh(R).max(), "That is the limit"),
    ("1.3", oldest_first_lms, "in reverse"),
    ("1.4", 0.1 / 16, "counts every tap"),
    ("1.4", 0.1, "diverges"),
    ("2.1", [2, 8, 8, 0], "lost a sign"),
    ("2.2", lambda x, limit: limit * np.linalg.norm(x), "Euclidean"),
    ("2.3", lambda x, q: np.sign(x) * abs(x) ** (q - 1) / np.sum(abs(x) ** q), "overflow"),
    ("3.1", 0.3, "below the target"),
    ("3.1", 1, "smaller"),
    ("3.2", lambda A, mu: 1 / (mu * np.linalg.eigvals(A).real.min()), "one time constant"),
    ("3.3", 0.9, "nearly tie"),
    ("4.1", 2, "limit of NLMS"),
    ("4.2", lambda D, mu, L, k, kick, n: D * (1 - 2 * mu / L + mu**2 * k / L) ** np.arange(n), "no floor"),
    ("4.3", 8, "Find another"),
    ("4.3", 6, "Scan whole periods"),
    ("5.1", lambda mic, error: 10 * np.log10(mic @ mic / (error @ error)), "second half"),
    ("5.2", lambda path, decibels: len(path), "Compare the energy"),
    ("5.3", 12, "needs more"),
    ("5.3", 20, "so are 19"),
    ("5.4", (LqLMS(mu=0.3), 128), "517 operations"),
    ("5.4", (LqLMS(q=np.inf, mu=0.02), 128), "fewer taps"),
    ("5.4", (LqLMS(q=np.inf, mu=1), 128), "diverges"),
    ("6.1", lambda w, x, d, mu: w + mu * (d - 1 / (1 + np.exp(-w @ x))) * x, "slope is missing"),
    ("6.2", lambda a, b: [1, a, b], "not a sum"),
    ("6.3", LqLMS(mu=0.5), "Return exactly 0"),
    ("6.3", LqLMS(mu=0), "Narrow the dead zone"),
]


@pytest.mark.parametrize(("exercise", "answer", "hint"), MISTAKES)
def test_a_usual_mistake_gets_its_own_hint(exercise, answer, hint):
    verdict = check(exercise, answer)
    assert verdict.state == "wrong" and hint in verdict.message


def test_every_exercise_has_a_mistake_on_trial():
    assert {exercise for exercise, *_ in MISTAKES} == set(MARKERS)


@pytest.mark.parametrize("exercise", MARKERS)
@pytest.mark.parametrize(
    "answer", [None, "<b>", np.nan, -1, [[1], []], lambda *_: 1 / 0, lambda *_: None, lambda *_: np.nan]
)
def test_nonsense_is_marked_wrong_and_never_raises(exercise, answer):
    verdict = check(exercise, answer)
    assert verdict.state == "wrong" and verdict.message and verdict._repr_html_().count("<b>") == 1


@pytest.mark.parametrize("q", [1, 3, np.inf])
def test_averages_agree_with_a_plain_loop(q):
    x = np.random.default_rng(0).standard_normal(64)
    lines = [x[(k - np.arange(4)) % 64] for k in range(64)]
    moves = [direction(line, q) for line in lines]
    found = averages(signals.Recording(x), q, 4)
    np.testing.assert_allclose(found.A, np.transpose(moves) @ lines / 64, atol=1e-9)
    assert found.kappa == pytest.approx(np.mean(np.vecdot(moves, moves) * np.vecdot(lines, lines)))


@pytest.fixture
def page(browser):
    """A tab. The test fails if a script raises or an outside host is asked."""
    page, problems = browser.new_page(viewport={"width": 1366, "height": 1600}), []
    page.set_default_timeout(180_000)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.route(
        lambda url: urlsplit(url).hostname not in ("localhost", "127.0.0.1", None),
        lambda route: (problems.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert not problems


def test_a_static_page_has_its_figures_and_formulas_offline(tmp_path, page):
    spec = importlib.util.spec_from_file_location("publish", COURSE / "publish.py")
    spec.loader.exec_module(publish := importlib.util.module_from_spec(spec))
    with ThreadPoolExecutor() as thread:  # Playwright has this thread's event loop
        path = thread.submit(publish.render, NOTEBOOKS[2], tmp_path).result()
    page.goto(path.as_uri())
    page.locator(".celltag_key-figure canvas").first.wait_for()
    assert page.locator(".jp-RenderedMarkdown svg").count() > 80
    assert "$" not in "".join(page.locator(".jp-RenderedMarkdown").all_text_contents())
    assert page.locator('a[href="3-the-papers-figure.html"]').count() == 1


@pytest.fixture
def lab(serve, tmp_path, monkeypatch):
    """The address of a JupyterLab that has a copy of the course, and settings of its own."""
    shutil.copytree(COURSE, tmp_path / "course")
    for name in (
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_RUNTIME_DIR",
        "JUPYTERLAB_SETTINGS_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
    ):
        monkeypatch.setenv(name, str(tmp_path / name))
    token = secrets.token_hex()
    command = [
        *(sys.executable, "-m", "jupyterlab", tmp_path / "course", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", f"--IdentityProvider.token={token}", "--LabApp.expose_app_in_browser=True"),
        *("--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with serve.command(command, "/api") as url:
        yield f"{url.removesuffix('/api')}/lab/tree/{NOTEBOOKS[3].name}?token={token}"


def run_in_lab(page, address):
    page.goto(address)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")


def test_the_explorer_in_a_new_notebook_with_no_maths_in_it_yet(lab, page, tmp_path):
    """JupyterLab then loads its own MathJax while the figure's scripts are arriving."""
    notebook = nbformat.read(NOTEBOOKS[3], 4)
    notebook.cells = [nbformat.v4.new_code_cell("from lqlms.ui.notebook import explore\nexplore()")]
    nbformat.write(notebook, tmp_path / "course" / NOTEBOOKS[3].name)
    run_in_lab(page, lab)
    page.get_by_role("slider", name="Exponent q").press("Home")
    expect(page.get_by_text("Yours: q = 1 ")).to_be_visible()
    expect(page.get_by_role("math").locator("svg")).to_be_visible()
    page.evaluate("""() => {
        const notebook = jupyterapp.shell.currentWidget.content
        notebook.model.sharedModel.insertCell(0, { cell_type: "markdown", source: "$x^2$" })
        return jupyterapp.commands.execute("notebook:render-all-markdown")
    }""")
    expect(page.locator(".jp-MarkdownOutput mjx-container")).to_be_visible()


def test_a_slider_in_jupyterlab_moves_its_plot_offline(lab, page):
    run_in_lab(page, lab)
    page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(5, 'start')")
    figure = page.locator(".jp-OutputArea", has=page.get_by_role("slider", name="Exponent q")).first
    expect(figure.get_by_text("Yours: q = ∞")).to_be_visible()
    drawn = """() => JSON.stringify(Bokeh.documents.map(d => d.get_model_by_name("excess_mse")?.data.y))"""
    before = page.evaluate(drawn)

    figure.get_by_role("slider", name="Exponent q").press("Home")
    expect(figure.get_by_text("Yours: q = 1 ")).to_be_visible()
    page.wait_for_function(f"before => ({drawn})() != before", arg=before)

    # JupyterLab has its own uses for digits and Enter.
    box = figure.get_by_role("textbox", name="Exponent q, exact value")
    box.click()
    page.keyboard.type("3\n")
    expect(figure.get_by_text("Yours: q = 3")).to_be_visible()

    # The whole first screen typesets its equation anew, and builds some controls only when asked.
    page.evaluate("""() => {
        const notebook = jupyterapp.shell.currentWidget.content
        notebook.activeCellIndex = 5
        notebook.activeCell.model.sharedModel.setSource("explore(LqLMS(q=2))")
        return jupyterapp.commands.execute("notebook:run-cell")
    }""")
    expect(figure.get_by_text("Yours: q = 2")).to_be_visible()
    figure.get_by_role("button", name="Other rules").click()
    expect(figure.get_by_role("slider", name="Regularization")).to_be_visible()
    figure.get_by_role("slider", name="Exponent q").press("End")
    expect(figure.get_by_text("Yours: q = ∞")).to_be_visible()
