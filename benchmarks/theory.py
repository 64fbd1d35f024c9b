"""How long predictions, step limits and matched steps take."""

import itertools
import math

from timing import best_times, print_table

from lqlms import RLS, Experiment, LqLMS, signals
from lqlms.cache import CACHE
from lqlms.theory.convergence import summarize

REFERENCES = [LqLMS(q=q) for q in (1, 2, math.inf)]
JOBS = {
    "predict": Experiment.predict,
    "step_limit": Experiment.step_limit,
    "matched_step": lambda experiment: experiment.matched_step(REFERENCES[1]),
}


def under_a_slider():
    fresh = (1e-4 * count for count in itertools.count(1))
    moves = {
        "nothing": lambda: LqLMS(q=math.inf, mu=0.127),
        "μ": lambda: LqLMS(q=math.inf, mu=0.127 + next(fresh)),
        "q": lambda: LqLMS(q=3 + next(fresh), mu=0.127),
    }

    def everything(experiment):
        references = [experiment.replace(rule=experiment.matched_rule(rule)) for rule in REFERENCES]
        return experiment.step_limit(), [each.predict() for each in (experiment, *references)]

    jobs = JOBS | {"3 matches, 4 predictions and the limit": everything}
    rows = []
    for name, move in moves.items():
        prepared = [[Experiment(rule=move()) for _ in range(8)] for _ in jobs]
        calls = [
            lambda job=job, todo=todo: job(todo.pop())
            for job, todo in zip(jobs.values(), prepared, strict=True)
        ]
        rows.append([name, *(1e3 * seconds for seconds in best_times(*calls))])
    print_table("Theory on the paper's experiment (ms)", ["what changed", *jobs], rows)
    run = Experiment().run()
    print(f"\nsummarize: {1e3 * best_times(lambda: summarize(run))[0]:.2g} ms")


def from_nothing():
    def cold(job, experiment):
        CACHE.clear()
        job(experiment)

    rows = []
    for taps in 6, 16, 64, 256, 1024:
        experiment = Experiment(rule=LqLMS(q=3, mu=0.1), signal=signals.AR1(), taps=taps)
        calls = [lambda job=job, experiment=experiment: cold(job, experiment) for job in JOBS.values()]
        rows.append([taps, *(1e3 * seconds for seconds in best_times(*calls, rounds=1 if taps > 256 else 3))])
    print_table("With nothing cached, q = 3 on AR(1) input (ms)", ["taps", *JOBS], rows)
    (seconds,) = best_times(
        lambda: cold(lambda experiment: experiment.matched_step(RLS()), Experiment()), rounds=3
    )
    print(f"\nMatching RLS by simulation on the paper's experiment, nothing cached: {1e3 * seconds:.0f} ms")


if __name__ == "__main__":
    under_a_slider()
    from_nothing()
