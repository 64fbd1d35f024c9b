"""Small components. Unlike Panel's own, changing one does not lay the whole page out again."""

import html
from pathlib import Path
from typing import Any

import panel as pn
import param
from panel.custom import JSComponent

_ASSETS = Path(__file__).parent / "assets"


class _Component(JSComponent):
    _stylesheets = [(_ASSETS / "widgets.css").read_text(encoding="utf-8")]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**({} if "width" in settings else {"sizing_mode": "stretch_width"}) | settings)


class Slider(_Component):
    """A slider over a list of stops, with a box in which any other value can be typed."""

    text = param.String(doc="The value, as shown and typed.")
    stops = param.List(item_type=str)
    marks = param.List(item_type=str, doc="Values to label under the track.")
    label = param.String()
    description = param.String()
    note = param.String(doc="Shown underneath.")
    problem = param.String(doc="Shown in place of the note.")
    limit = param.String(doc="If set, the track is marked as safe up to this value and unsafe beyond.")
    disabled = param.Boolean()

    _esm = (_ASSETS / "slider.js").read_text(encoding="utf-8")
    _debounce = 0  # the browser side already spaces its messages


class Text(_Component):
    """HTML that the app wrote; pass anything of a visitor's through `html.escape` first.

    The classes `quiet`, `small`, `warning` and `swatch` are styled, and so are tables. A click on a
    `<button value="…">` calls the functions given to `on_click` with that value.
    """

    html = param.String()

    _esm = """
    export function render({ model }) {
      const root = Object.assign(document.createElement("div"), { className: "text", innerHTML: model.html })
      model.on("html", () => {
        const focused = [...root.querySelectorAll("button")].findIndex((button) => button.matches(":focus"))
        root.innerHTML = model.html
        root.querySelectorAll("button")[focused]?.focus()
      })
      root.addEventListener("click", ({ target }) => target.matches("button") && model.send_msg(target.value))
      return root
    }"""

    def __init__(self, html: str = "", **settings: Any) -> None:
        super().__init__(html=html, **settings)

    def on_click(self, callback: Any) -> None:
        self.on_msg(lambda event: callback(str(event.data)))


class Equation(_Component):
    """TeX, set by the MathJax that comes with Bokeh. It needs `pn.extension("mathjax")`."""

    tex = param.String()

    _esm = """
    export function render({ model }) {
      const root = Object.assign(document.createElement("div"), { className: "text", role: "math" })
      const provider = Bokeh.require("models/text/providers").default_provider
      const show = () => provider.MathJax && root.replaceChildren(provider.MathJax.tex2svg(model.tex))
      model.on("tex", () => requestAnimationFrame(() => setTimeout(show, 20))) // after the plots' paint
      provider.fetch().then(show)
      return root
    }"""


class QuickPaint(_Component):
    """Stops Bokeh asking CSS for each colour and font that it paints. The app sets none of them there."""

    _esm = """
    export function render() {
      Bokeh.require("core/visuals/visual").VisualProperties.prototype._get_css_value = () => ""
      const plot = Bokeh.require("models/plots/plot_canvas").PlotView.prototype
      Object.defineProperty(plot, "base_font_size", { get: () => 12, configurable: true })
    }"""


class Status(_Component):
    """A thin progress bar, and a problem in plain text."""

    percent = param.Integer(0)
    problem = param.String()

    _esm = """
    export function render({ model }) {
      const root = Object.assign(document.createElement("div"), { className: "status" })
      root.innerHTML = '<div class="bar" role="progressbar"></div><div class="alert" role="alert"></div>'
      const show = () => {
        root.firstChild.style.width = `${model.percent}%`
        root.firstChild.setAttribute("aria-valuenow", model.percent)
        root.lastChild.textContent = model.problem
      }
      model.on(["percent", "problem"], show)
      show()
      return root
    }"""

    def show_progress(self, fraction: float | None) -> None:
        self.percent = 0 if fraction is None else max(2, round(100 * fraction))

    def show_problem(self, problem: str) -> None:
        self.problem = problem


def table(header: list[str], rows: list[list[str]]) -> str:
    """A table for `Text`. The cells are HTML."""
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def swatch(colour: str, label: str) -> str:
    """A legend entry for `Text`. The label is plain text."""
    return f'<span class="swatch" style="background:{colour}"></span>{html.escape(label)}'


def warning(text: str) -> str:
    """Plain text as a warning for `Text`."""
    return f'<span class="warning">{html.escape(text)}</span>'


def pane(figure: Any) -> pn.pane.Bokeh:
    """A figure that fills the width."""
    return pn.pane.Bokeh(figure, sizing_mode="stretch_width", margin=0)
