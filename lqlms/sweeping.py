"""Running an experiment over a grid of settings."""

import contextlib
import functools
import itertools
import math
import numbers
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from typing import TYPE_CHECKING, Any

import numpy as np

from lqlms.experiment import Experiment
from lqlms.parameters import Progress, Value, changed_settings, check_number
from lqlms.simulation.ensemble import Job, Run, batch_by_batch, draws
from lqlms.theory.convergence import summarize

if TYPE_CHECKING:
    import pandas as pd

Measure = Callable[[Run], Mapping[str, Any]]
Row = dict[str, Any]
Path = tuple[str, ...]  # of names, from the experiment through its parts to a setting

MOST_CELLS = 10**6
_PARTS = ("rule", "signal", "system")
_TASKS_PER_CORE = 4
_TASK_CELLS, _TASK_SAMPLES = 32, 4_000_000  # a task holds the curves of all its cells


def sweep(
    experiment: Experiment,
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    measure: Measure | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    progress: bool | Progress = True,
    **axes: Iterable[Any],
) -> "pd.DataFrame":
    """Run an experiment at every combination of settings: `sweep(Experiment(), q=[1, 2], mu=[0.1, 0.2])`.

    Args:
        experiment: Gives every setting that is not swept. It is not changed.
        grid, axes: The values of each swept setting. A name is one of the experiment's, or else one of its
            rule's, signal's or system's. A dotted name such as "signal.noise_variance" says whose.
        measure: Takes a cell's `Run` and returns further columns by name.
        executor: Any `concurrent.futures` executor, such as Dask's `client.get_executor()`. It is left open.
        workers: How many threads to use in place of an executor. By default, one for each core.
        progress: Whether to show a bar, or a `progress(done, total)` that may raise to stop the sweep.

    Returns a row for each cell, the last axis varying fastest: the swept settings, `floor`, `floor_db`,
    `time` (iterations to converge), `settled`, `diverged` (how many trials) and `growing`. What a cell
    lacks is NaN.
    """
    import pandas as pd

    if not isinstance(experiment, Experiment):
        raise ValueError(f"experiment must be an Experiment; got {experiment!r:.60}")
    if executor is not None and (workers is not None or not hasattr(executor, "submit")):
        raise ValueError(
            f"executor must be a concurrent.futures executor, without workers; got {executor!r:.60}"
        )
    threads = _cores() if workers is None else check_number("workers", workers, (1, 1024), whole=True)
    values = _check_axes(grid, axes)
    cells = [dict(zip(values, cell, strict=True)) for cell in itertools.product(*values.values())]
    jobs = _jobs(experiment, cells)  # a bad value is refused before any work
    tasks = list(_tasks(jobs, len([*values.values()][-1]), threads))
    with _reporter(progress, len(cells)) as report:
        if executor is None and threads == 1:
            rows: list[Row] = []
            for task in tasks:
                rows.extend(_run_cells(task, measure, lambda done, total: report(len(rows))))
        else:
            rows = _spread(tasks, measure, executor, threads, report)
        report(len(cells))
    labels = ({name: _label(value) for name, value in cell.items()} for cell in cells)
    return pd.DataFrame([label | row for label, row in zip(labels, rows, strict=True)])


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _check_axes(grid: Any, axes: Mapping[str, Any]) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping | None):
        raise ValueError(f"grid must map the names of settings to their values; got {grid!r:.60}")
    checked = {}
    for name, values in [*(grid or {}).items(), *axes.items()]:
        if name in checked:
            raise ValueError(f"{name} is given both in grid and as a keyword; give it once")
        is_sequence = np.iterable(values) and not isinstance(values, str)
        checked[name] = list(itertools.islice(values, MOST_CELLS + 1)) if is_sequence else []
        if not checked[name]:
            raise ValueError(f"{name} must be a sequence of at least one value; got {values!r:.60}")
    if not checked:
        raise ValueError("sweep needs a setting to vary, such as mu=[0.1, 0.2]; got none")
    if math.prod(map(len, checked.values())) > MOST_CELLS:
        raise ValueError(f"grid must have at most {MOST_CELLS:,} cells; got more")
    return checked


def _jobs(experiment: Experiment, cells: Sequence[Row]) -> list[Job]:
    """One copy of the experiment is changed from cell to cell, which is far quicker than making each."""
    base, copy, jobs = experiment.settings, experiment.replace(), []
    find = functools.lru_cache(maxsize=16)(_find)  # for this call alone: settings can hold large arrays
    for cell in cells:
        # Whole parts are replaced first, so that `rule` and `mu` can both be axes.
        for name in cell.keys() & base.keys():
            setattr(copy, name, cell[name])
        parts = {part: getattr(copy, part) if part in cell else base[part] for part in _PARTS}
        changes: dict[Path, Any] = {}
        for name in (name for name in cell if name not in base):
            changes[find(name, tuple((base | parts).items()), tuple(changes))] = cell[name]
        for part, value in changed_settings(parts, changes).items():
            setattr(copy, part, value)
        jobs.append(copy.job)
    return jobs


def _paths(settings: Row) -> Iterator[Path]:
    for name, value in settings.items():
        yield (name,)
        if isinstance(value, Value):
            yield from ((name, *path) for path in _paths(value.settings))


def _find(name: Any, settings: tuple[tuple[str, Any], ...], taken: tuple[Path, ...]) -> Path:
    """The one shortest path to a setting that ends as `name` does."""
    ending, paths = tuple(str(name).split(".")), list(_paths(dict(settings)))
    found = sorted((path for path in paths if path[-len(ending) :] == ending), key=len)
    if not found or found[0] in taken or len(found[0]) in map(len, found[1:]):
        known = ", ".join(map(".".join, sorted(paths, key=len)))
        raise ValueError(f"Each axis must name a different one of {known}; got {name!r:.60}")
    return found[0]


def _label(value: Any) -> Any:
    """A number stays one. A rule or an array becomes text, which a plot can put on an axis."""
    if isinstance(value, numbers.Number | str | None):
        return value
    return repr(value) if isinstance(value, Value) else str(value)


@contextlib.contextmanager
def _reporter(progress: bool | Progress, total: int) -> Iterator[Callable[[int], Any]]:
    if callable(progress):
        yield lambda done: progress(done, total)
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="cell", disable=not progress) as bar:
        yield lambda done: bar.update(done - bar.n)


def _row(run: Run, measure: Measure | None) -> Row:
    floor, time, settled, _, growing = summarize(run)
    return {
        "floor": math.nan if floor == math.inf else floor,
        "floor_db": 10 * math.log10(floor) if 0 < floor < math.inf else math.nan,
        "time": float(time) if settled and time is not None else math.nan,
        "settled": settled,
        "diverged": run.diverged,
        "growing": growing,
        **(measure(run) if measure else {}),
    }


def _run_cells(jobs: Sequence[Job], measure: Measure | None, progress: Progress | None) -> list[Row]:
    """The cells take turns, a batch of trials each, so that a batch's data is at hand for all of them."""
    rows: dict[int, Row] = {}
    for turn in itertools.zip_longest(*(batch_by_batch(*job, progress) for job in jobs)):
        rows |= {index: _row(run, measure) for index, run in enumerate(turn) if run}
    return [rows[index] for index in range(len(jobs))]


def _tasks(jobs: Sequence[Job], neighbours: int, threads: int) -> Iterator[Sequence[Job]]:
    """Neighbours along the last axis share most of their data, so they go to one worker."""
    fitting = max(1, _TASK_SAMPLES // max(scenario.iterations for scenario, *_ in jobs))
    length = min(neighbours, fitting, _TASK_CELLS, -(-len(jobs) // (_TASKS_PER_CORE * threads)))
    for row in range(0, len(jobs), neighbours):
        for first in range(row, row + neighbours, length):
            yield jobs[first : min(first + length, row + neighbours)]


def _spread(
    tasks: Sequence[Sequence[Job]], measure: Measure | None, executor: Executor | None, threads: int,
    report: Callable[[int], Any],
) -> list[Row]:  # fmt: skip
    """Threads are the default: the loops release the GIL, and they share one cache of random data."""
    stopped = threading.Event()

    def check(done: int, total: int) -> None:
        if stopped.is_set():
            raise CancelledError

    with contextlib.nullcontext(executor) if executor is not None else ThreadPoolExecutor(threads) as pool:
        futures, done = [], 0
        try:
            if executor is None:  # or every thread would begin by drawing the same numbers
                for draw in draws(*tasks[0][0]):
                    pool.submit(draw)
            for task in tasks:
                futures.append(pool.submit(_run_cells, task, measure, check if executor is None else None))
            for future in as_completed(futures):
                done += len(future.result())
                report(done)
        finally:
            stopped.set()
            for future in futures:
                future.cancel()
    return [row for future in futures for row in future.result()]
