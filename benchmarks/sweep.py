"""A sweep on one core and on two. Each is timed in a new process, where no data has been drawn yet."""

import math
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from timing import print_table

from lqlms import Experiment, signals, sweep

GRID = {"q": [1, 1.5, 2, 2.5, 3, 4, 8, math.inf], "mu": np.geomspace(0.005, 0.05, 16)}
EXPERIMENTS = {
    "the paper's": {},
    "the paper's, 20 trials": {"trials": 20},
    "the paper's, 300 trials": {"trials": 300},
    "the paper's, 1000 trials": {"trials": 1000},
    "32 taps": {"taps": 32},
    "256 taps, 10 trials": {"signal": signals.AR1(), "taps": 256, "trials": 10},
}


def seconds(settings, workers):
    experiment = Experiment(**settings)
    sweep(experiment.replace(iterations=50, trials=4), GRID | {"mu": [0.1]}, progress=False)  # loads the code
    start = time.perf_counter()
    sweep(experiment, GRID, workers=workers, progress=False)
    return time.perf_counter() - start


if __name__ == "__main__":
    rows = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for name, settings in EXPERIMENTS.items():
            times = [
                [fresh.submit(seconds, settings, workers).result() for workers in (1, 2)] for _ in range(5)
            ]
            one, two = map(statistics.median, zip(*times, strict=True))
            rows.append([name, one, two, one / two])
    print_table(
        "A sweep of 8 × 16 cells (median s)", ["experiment", "one core", "two cores", "speed-up"], rows
    )
