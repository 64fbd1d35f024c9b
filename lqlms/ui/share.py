"""The Share button, its dialog, and the address bar."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import panel as pn
import param
from panel.custom import JSComponent

from lqlms.parameters import Progress
from lqlms.sharing.exports import SUFFIXES, render
from lqlms.sharing.links import write_query
from lqlms.sharing.picture import Picture
from lqlms.sharing.settings import Settings
from lqlms.ui.worker import Worker

MOST_MEGABYTES = 5  # of a settings file
_ADDRESS_MILLISECONDS = 400  # Safari refuses more than 100 changes of address in 30 s
_ASSETS = Path(__file__).parent / "assets"


class Share(JSComponent):
    """The browser builds the dialog when it is first opened.

    `current()` gives the page's settings. `load(text)` applies a settings file, or raises ValueError.
    """

    query = param.String(doc="Of the link to copy.")
    address = param.String(
        doc="The query in the address bar. The visitor's own stays until something changes."
    )
    dark = param.Boolean()
    busy = param.Boolean()
    percent = param.Integer(0)
    problem = param.String()
    most_bytes = param.Integer(MOST_MEGABYTES * 10**6)

    _esm = (_ASSETS / "share.js").read_text(encoding="utf-8")
    _stylesheets = [(_ASSETS / "share.css").read_text(encoding="utf-8")]

    def __init__(self, current: Callable[[], Settings], load: Callable[[str], None], **options: Any) -> None:
        super().__init__(**options)
        self._current, self._load = current, load
        self._worker = Worker(self._deliver, self._report, self._finish)
        self._ending: str | None = None  # of an address that is due
        self.on_msg(self._obey)

    def follow(self, ending: str = "") -> None:
        """Bring the address up to date shortly, so that a drag does not wait for it."""
        is_due, self._ending = self._ending is not None, ending
        document = pn.state.curdoc
        if document is None or not document.session_context:
            self._update_address()
        elif not is_due:
            document.add_timeout_callback(self._update_address, _ADDRESS_MILLISECONDS)

    def _update_address(self) -> None:
        query, ending, self._ending = write_query(self._current()), self._ending or "", None
        self.param.update(query=query, address=query + ending)

    def _obey(self, event: Any) -> None:
        match event.data:
            case {"open": _}:
                self.param.update(query=write_query(self._current()), problem="")
            case {"cancel": _}:
                self._worker.cancel()
                self._finish()
            case {"export": suffix} if suffix in SUFFIXES:
                self._export(suffix)
            case {"load": str(text), "size": int(size) | float(size)}:
                self._open_file(text, max(size, len(text)))

    def _open_file(self, text: str, size: float) -> None:
        try:
            if size > MOST_MEGABYTES * 10**6:
                raise ValueError(f"The app's limit on a settings file is {MOST_MEGABYTES} MB")
            self._load(text)
        except ValueError as error:
            self.problem = f"The file was not loaded. {error}."
        else:
            self._send_msg({"loaded": True})

    def _export(self, suffix: str) -> None:
        settings = self._current()

        def job(progress: Progress) -> Iterator[dict[str, Any]]:
            name = "lqlms_settings" if suffix == ".json" else "lqlms_curves"
            yield {"name": name + suffix, "content": render(Picture(settings, progress), suffix)}

        self.param.update(busy=True, percent=0, problem="")
        self._worker.submit(job)

    def _deliver(self, file: dict[str, Any]) -> None:
        if self.busy:  # not cancelled
            self._send_msg(file)
            self._finish()

    def _report(self, fraction: float | None) -> None:
        self.percent = round(100 * (fraction or 0))

    def _finish(self, problem: str = "") -> None:
        self.param.update(busy=False, problem=problem)
