"""Compiling and importing ahead of the first slider move."""

import functools
import math
import sys
import threading
from collections.abc import Sequence

from threadpoolctl import threadpool_limits

from lqlms.comparison import run_entry
from lqlms.experiment import Experiment
from lqlms.rules import LqLMS, Rule

FAMILY = tuple(LqLMS(q=q) for q in (math.inf, 2, 1, 3))  # one for each compiled loop


def warm_up(rules: Sequence[Rule] = FAMILY) -> None:
    threadpool_limits(1)  # visitors already run side by side, and idle BLAS threads spin
    sys.setswitchinterval(5e-4)  # or each of the server's writes waits 5 ms behind a computing thread
    for rule in rules:
        experiment = Experiment(rule=rule, taps=12, trials=4, iterations=200)
        run_entry(experiment).run.trace.detail()
        if isinstance(rule, LqLMS):
            experiment.predict()
            experiment.step_limit()
    for rule in rules:  # a long filter's preview has a loop of its own
        Experiment(rule=rule, taps=128, trials=1, iterations=200).run()


@functools.cache
def warm_up_in_background() -> None:
    """Once in a process, and only after the first page has had the time to go out."""
    timer = threading.Timer(1, warm_up)
    timer.daemon = True
    timer.start()
