"""Choosing what to filter: an example or the visitor's files, which signals, and the job."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import panel as pn
import panel_material_ui as pmui

from lqlms.files.channel import Channel, Contents
from lqlms.files.reading import open_signals
from lqlms.jobs.examples import TITLES, example
from lqlms.jobs.kinds import HUM, JOBS
from lqlms.jobs.problem import Problem, no_progress, pose
from lqlms.parameters import Progress
from lqlms.ui.controls import ChoiceControl, format_number, parse_number
from lqlms.ui.uploads import LIMITS, MOST_FILES, MOST_SAMPLES, Dropper, guess_signals
from lqlms.ui.widgets import Status, Text
from lqlms.ui.worker import Worker

_MARGIN = (10, 5, 2, 5)
_BOX_STYLE = {"& input": {"padding": "6px 14px"}}  # as tall as the lists beside it
_DROPPER_STYLE = """
.filepond--root { margin-bottom: 0 !important; font-size: 13px; box-shadow: none !important; }
.filepond--panel-root { background: rgba(128, 128, 128, 0.1) !important; border: 1px dashed #888; }
.filepond--drop-label { color: inherit; min-height: 40px !important; }
.filepond--drop-label { background: none !important; box-shadow: none !important; }
[data-filepond-item-state="processing-complete"] .filepond--item-panel { background: #5a6675; }
.filepond--file-status-sub { display: none; }
[data-filepond-item-state*="invalid"] .filepond--file-status-sub { display: block; }
"""


class Request(NamedTuple):
    """What to filter. For a job that takes one signal, that is `desired`."""

    input: Channel
    desired: Channel
    job: str
    hum: Any = 50
    delay: Any = None
    rate: Any = None
    notes: tuple[str, ...] = ()

    def pose(self, progress: Progress) -> Problem:
        signals = (self.input, self.desired)[-JOBS[self.job].signals :]
        rate = None if any(signal.rate for signal in signals) else self.rate
        hum = self.hum if self.job == HUM.name else None
        problem = pose(*signals, job=self.job, hum=hum, delay=self.delay, rate=rate, progress=progress)
        problem.notes[:0] = self.notes
        return problem


class _Arrival(NamedTuple):
    request: Request | None
    problems: list[str]


def _request_for(files: list[Contents]) -> Request:
    signals = guess_signals(files)
    used = [contents for contents in files if any(signal in contents.channels for signal in signals)]
    notes = [note for contents in used for note in (*contents.notes, *contents.left_out(signals))]
    request = Request(
        signals[0], signals[-1], "identify" if len(signals) == 2 else "predict", notes=tuple(notes)
    )
    request.pose(no_progress)  # so that a file which cannot be used leaves the view as it was
    return request


class SignalPicker(pn.viewable.Viewer):
    """Files stay in this object's memory only.

    `on_change(is_new)` is called whenever `request` has been replaced. `is_new` asks for fresh settings.
    """

    def __init__(self, first_example: str, on_change: Callable[[bool], None]) -> None:
        super().__init__()
        self._on_change, self._status = on_change, Status(margin=(0, 5))
        self._files: dict[str, Contents] = {}
        self._waiting: deque[tuple[str, bytes]] = deque(maxlen=MOST_FILES)
        self._own: Request | None = None
        self._worker = Worker(self._arrived, self._status.show_progress, self._status.show_problem)
        self.dropper = Dropper(sizing_mode="stretch_width", margin=(4, 5, 0, 5), stylesheets=[_DROPPER_STYLE])
        self.dropper.param.watch(self._dropped, "value")
        self.dropper.param.watch(lambda event: self._status.show_problem(event.new), "refusal")
        self.source, self.request = first_example, self._example(first_example)

        def choice(
            label: str, choices: dict[str, Any], on_pick: Callable[[Any], None], width: int
        ) -> ChoiceControl:
            return ChoiceControl(
                label, choices, next(iter(choices.values())), on_pick, width=width, margin=_MARGIN
            )

        self._source = choice("Signals", {title: key for key, title in TITLES.items()}, self.open, 280)
        self._job = choice("Job", {job.title: name for name, job in JOBS.items()}, self._pick_job, 280)
        self._signals = {
            role: choice(role.title(), {"": None}, lambda c, role=role: self._pick_signal(role, c), 230)  # type: ignore[misc]
            for role in ("input", "desired")
        }
        labels = {"hum": "Mains (Hz)", "rate": "Rate (Hz)", "delay": "Delay"}
        self._numbers = {name: self._number_box(name, label) for name, label in labels.items()}
        self._boxes = {
            control: pn.Column(control, width=control.widget.width + 2 * _MARGIN[1], margin=0)
            for control in (self._source, self._job, *self._signals.values())
        }
        self._show()

    def _number_box(self, name: str, label: str) -> Any:
        def typed(event: Any) -> None:
            value = parse_number(event.new.replace("unknown", ""), whole=name == "delay")
            if value != getattr(self.request, name):
                self._use(self.source, self.request._replace(**{name: value}), is_new=name != "delay")

        box = pmui.TextInput(label=label, size="small", width=100, margin=_MARGIN, sx=_BOX_STYLE)
        box.param.watch(typed, "value")
        return box

    @staticmethod
    def _example(name: str) -> Request:
        signals, options, _ = example(name)
        return Request(signals[0], signals[-1], **options)

    def open(self, source: str, is_new: bool = True) -> None:
        self._status.show_problem("")
        self._use(source, self._own if self._own and not source else self._example(source), is_new)

    def _channels(self) -> list[Channel]:
        if self.source:
            return list(example(self.source).signals)
        loaded = [c for contents in self._files.values() for c in contents.channels if c.is_numeric]
        return list(dict.fromkeys([*loaded, self.request.input, self.request.desired]))

    def _pick_job(self, job: str) -> None:
        request = self.request._replace(job=job, delay=None)
        if JOBS[job].signals == 2 and request.input is request.desired:
            others = [c for c in self._channels() if c is not request.desired and not c.is_axis]
            if not others:
                raise ValueError("That job needs a second signal")
            request = request._replace(input=others[0])
        self._use(self.source, request)

    def _pick_signal(self, role: str, channel: Channel) -> None:
        """Picking the signal that has the other role swaps the two."""
        other = "desired" if role == "input" else "input"
        changes: dict[str, Any] = {role: channel}
        if getattr(self.request, other) is channel:
            changes[other] = getattr(self.request, role)
        self._use(self.source, self.request._replace(**changes))

    def _use(self, source: str, request: Request, is_new: bool = True) -> None:
        self.source, self.request = source, request
        if not source:
            self._own = request
        with pn.io.hold():
            self._show()
        self._on_change(is_new)

    def _show(self) -> None:
        request, is_pair = self.request, JOBS[self.request.job].signals == 2
        self._source.choices = {title: key for key, title in TITLES.items()} | (
            {"Your files": ""} if self._own else {}
        )
        self._source.show(self.source)
        self._job.show(request.job)
        for role, control in self._signals.items():
            control.choices = {
                f"{n}. {channel.label}": channel for n, channel in enumerate(self._channels(), 1)
            }
            control.show(getattr(request, role))
        self._boxes[self._signals["input"]].visible = is_pair
        self._signals["desired"].widget.label = "Desired" if is_pair else "Signal"
        visible = {
            "hum": request.job == HUM.name,
            "rate": not request.desired.rate,
            "delay": request.job != HUM.name,
        }
        for name, box in self._numbers.items():
            value, blank = getattr(request, name), "unknown" if name == "rate" else "auto"
            text = blank if value is None else value if isinstance(value, str) else format_number(value)
            box.param.update(value=text, visible=visible[name])

    def _dropped(self, _: Any) -> None:
        """The dropper keeps only each name, so that a file's bytes go once they are decoded."""
        uploads = self.dropper.value
        self._files = {name: contents for name, contents in self._files.items() if name in uploads}
        fresh = {name: data for name, data in uploads.items() if data is not None}
        uploads.update(dict.fromkeys(fresh))
        self._waiting.extend(fresh.items())
        if fresh:
            self._worker.submit(self._decode)
        else:
            self._status.show_problem("")

    def _decode(self, progress: Progress) -> Iterator[_Arrival]:
        request, problems = None, []
        while self._waiting:
            name, data = self._waiting.popleft()
            try:
                contents = open_signals(name, data, MOST_SAMPLES)
                files = {key: value for key, value in self._files.items() if key != name} | {name: contents}
                request = _request_for(list(files.values()))
                self._files = dict(list(files.items())[-MOST_FILES:])
            except ValueError as error:
                problems.append(f"{error}.")
        yield _Arrival(request, problems)

    def _arrived(self, arrival: _Arrival) -> None:
        if arrival.request or arrival.problems:
            self._status.show_problem(" ".join(arrival.problems))
        if arrival.request:
            self._use("", arrival.request)

    def __panel__(self) -> Any:
        hint = f"WAV, FLAC, Ogg, text tables, NPY, NPZ, MAT. {LIMITS}"
        drop = pn.Column(self.dropper, Text(f'<span class="quiet small">{hint}</span>', margin=(0, 5)))
        drop.param.update(styles={"flex": "1 1 400px", "min-width": "0"}, margin=(6, 0, 0, 0))
        source, *others = self._boxes.values()
        return pn.Column(
            pn.FlexBox(source, drop, sizing_mode="stretch_width"),
            self._status,
            pn.FlexBox(*others, *self._numbers.values(), sizing_mode="stretch_width"),
            sizing_mode="stretch_width",
            margin=(0, 5),
        )
