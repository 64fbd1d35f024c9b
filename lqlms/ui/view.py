"""The base of every view: compute in the background, show on the page, and do nothing while off screen."""

import functools
from collections.abc import Iterable
from typing import Any, ClassVar

import panel as pn
from bokeh.models import UIElement
from panel.io.notebook import block_comm, patch_inline_stylesheets

from lqlms.experiment import Experiment
from lqlms.parameters import Progress
from lqlms.ui.session import Session
from lqlms.ui.widgets import Status
from lqlms.ui.worker import Worker


class View(pn.viewable.Viewer):
    """One tab of the app. It also works alone, as in a notebook: `SomeView()` makes its own session.

    A subclass declares its own settings as params (links and saved settings carry those that are numbers,
    booleans or choices) and defines three methods:

    - `build()` makes the figures and widgets, once, and returns the layout.
    - `compute(experiment, progress)` runs in a worker thread and yields frames: a quick one first, then
      better ones. It touches nothing on the page. It passes `progress` to long work, which is how that work
      is stopped and its progress shown. A ValueError is shown to the visitor and the last frame stays.
    - `show(frame)` writes a frame into the figures.

    It is refreshed whenever one of its own params changes, or one of the session's that it `follows`.
    """

    title: ClassVar[str]  # on its tab
    slug: ClassVar[str]  # in links
    follows: ClassVar[tuple[str, ...]] = ("experiment",)
    # The sidebar's controls that bear on this view; the others are hidden while it is on screen.
    sidebar: ClassVar[tuple[str, ...]] = ("preset", "q", "step", "noise_variance", "taps", "rule", "data")

    def __init__(self, session: Session | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self.session = session or Session()
        self._status, self._active = Status(), True
        self._worker = Worker(self._show, self._status.show_progress, self._status.show_problem)
        self._layout = pn.Column(self._status, self.build(), sizing_mode="stretch_width", margin=0)
        if self.follows:
            self.session.param.watch(self.refresh, list(self.follows))
        if own := [name for name in self.param if name != "name"]:
            self.param.watch(self.refresh, own)
        self.start()

    def build(self) -> Any:
        raise NotImplementedError

    def compute(self, experiment: Experiment, progress: Progress) -> Iterable[Any]:
        raise NotImplementedError

    def show(self, frame: Any) -> None:
        raise NotImplementedError

    def start(self) -> None:
        """Draw for the first time."""
        self.refresh()

    def refresh(self, *_: Any) -> None:
        if self._active:
            self._worker.submit(functools.partial(self.compute, self.session.experiment))

    def set_active(self, active: bool) -> None:
        """The page calls this as the view comes on screen or leaves it."""
        was_active, self._active = self._active, active
        if not active:
            self._worker.cancel()
        elif not was_active:
            self.refresh()

    def _show(self, frame: Any) -> None:
        self._status.show_problem("")
        if pn.state.curdoc is not None and pn.state.curdoc.session_context:
            self.show(frame)
        else:
            self._show_in_notebook(frame)

    def _show_in_notebook(self, frame: Any) -> None:
        """In one message. A pane that changes names its styles by an outside host, until they are inlined."""
        with block_comm():
            self.show(frame)
            for layout, _ in self._layout._models.values():
                # A document knows its models, which spares a walk over them.
                for model in list(layout.document.models if layout.document else layout.references()):
                    if isinstance(model, UIElement):
                        patch_inline_stylesheets(model)
        pn.io.push_notebook(self._layout)

    def __panel__(self) -> Any:
        return self._layout
