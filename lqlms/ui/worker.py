"""Computing off the server's event loop, so that a drag shows frames and always ends on its last value."""

import collections
import functools
import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

import panel as pn
from panel.io.state import set_curdoc

from lqlms.parameters import Progress
from lqlms.ui.turns import Turn

Job = Callable[[Progress], Iterable[Any]]

_FIRST_FRAME_SECONDS = 0.25  # of computing that a first frame gets out of turn, even if outdated
_PAUSE_SECONDS = 0.03  # lets a frame go out, and a drag move on, before the refinements start
_PROGRESS_SECONDS = 0.4


class _Outdated(BaseException):
    """Stops a job from inside its progress callback. No handler of ordinary errors catches it."""


class Worker:
    """Runs one job at a time and forgets all but the newest of those that wait.

    A job yields frames, each of which goes to `show`. `report` gets a fraction while a job is slow and
    None when it is over; `fail` gets a message. All three are called with the document locked.
    """

    def __init__(
        self, show: Callable[[Any], None], report: Callable[[float | None], None], fail: Callable[[str], None]
    ) -> None:
        self._show, self._report, self._fail = show, report, fail
        self._lock, self._outdated = threading.Lock(), threading.Event()
        self._waiting: Job | None = None
        self._running = self._has_shown = False
        self._outbox: collections.deque[tuple[Any, Any]] = collections.deque()
        document = pn.state.curdoc
        self._document = document if document is not None and document.session_context else None
        self._page_is_ready = False
        if self._document is not None:
            pn.state.onload(self._open_outbox)

    def submit(self, job: Job) -> None:
        """Outside a server, as in a notebook, the job runs at once and shows its first and last frames."""
        if self._document is None:
            self.run_now(job, self._has_shown)
            return
        with self._lock:
            self._waiting = job
            self._outdated.set()
            if not self._running:
                self._running = True
                threading.Thread(target=self._work, daemon=True).start()

    def run_now(self, job: Job, with_first: bool = False) -> None:
        try:
            frames = iter(job(lambda done, total: None))
            for frame in itertools.islice(frames, int(with_first)):
                self._show(frame)
            for frame in list(frames)[-1:]:
                self._show(frame)
            self._has_shown = True
        except ValueError as error:
            self._fail(str(error))

    def cancel(self) -> None:
        with self._lock:
            self._waiting = None
            self._outdated.set()

    def _work(self) -> None:
        while True:
            with self._lock:
                job, self._waiting = self._waiting, None
                self._outdated.clear()
                self._running = job is not None
            if job is None:
                return
            self._run(job)

    def _run(self, job: Job) -> None:
        started = reported = time.monotonic()
        has_frame, turn, spent = False, Turn(self._outdated, id(self._document)), time.thread_time()

        def progress(done: int, total: int) -> None:
            nonlocal reported
            now = time.monotonic()
            if has_frame or time.thread_time() - spent > _FIRST_FRAME_SECONDS:
                turn.take()
                if self._outdated.is_set():
                    raise _Outdated
            if now - reported > _PROGRESS_SECONDS:
                reported = now
                self._wait_for_visitor(turn)
                self._post(self._report, done / max(total, 1))

        try:
            for frame in job(progress):
                if has_frame and self._outdated.is_set():
                    break
                self._post(self._show, frame)
                self._outdated.wait(0 if has_frame else _PAUSE_SECONDS)
                has_frame = True
                turn.take()
                if self._outdated.is_set():
                    break
        except _Outdated:
            pass
        except ValueError as error:
            self._post(self._fail, str(error))
        except Exception as error:
            logging.getLogger(__name__).exception("A view could not be computed")
            self._post(self._fail, f"This view could not be computed ({type(error).__name__}).")
        finally:
            turn.end()
        if reported != started:
            self._post(self._report, None)

    def _wait_for_visitor(self, turn: Turn) -> None:
        """Pause long work while its visitor is not connected, and stop it when their session ends."""
        while not self._outdated.is_set():
            context = self._document and self._document.session_context
            if not context or context.destroyed:
                raise _Outdated
            if context.session is not None and context.session.connection_count:
                return
            turn.end()
            time.sleep(0.2)

    def _post(self, callback: Callable[[Any], None], value: Any) -> None:
        document = self._document
        if document is not None and document.session_context:
            self._outbox.append((callback, value))  # Bokeh does not keep its callbacks in order
            document.add_next_tick_callback(functools.partial(self._deliver, document))

    def _open_outbox(self) -> None:
        """Frames wait for this, because Panel drops what is written while the page is still loading."""
        self._page_is_ready = True
        if self._outbox:
            self._post(lambda _: None, None)

    def _deliver(self, document: Any) -> None:
        if not self._page_is_ready:
            return
        with set_curdoc(document), pn.io.hold(document):
            while self._outbox:
                callback, value = self._outbox.popleft()
                callback(value)
