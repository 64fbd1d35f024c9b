"""Filter your own signals, and say how well it worked.

examples:
  lqlms fit far.wav mic.wav --taps 1024 --output clean.wav      cancel an echo
  lqlms fit plant.csv --input valve --desired level --json      identify a system
  lqlms fit noise.wav noisy.wav --job cancel --plot fit.png     cancel noise with a reference
  lqlms fit ecg.csv --hum 50 --rate 1000 --output clean.csv     cancel mains hum
  lqlms fit counts.csv --job predict --delay 1 --taps 9         predict one sample ahead
  lqlms fit far.wav mic.wav --q 1,2,inf                         compare values of q
  lqlms fit plant.mat --rule all --taps 32                      compare every rule

It reads WAV, FLAC, Ogg, text tables, NPY, NPZ and MATLAB files.
"""

import argparse
import contextlib
import itertools
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import param

from lqlms.files.atomic import check_destination, creating
from lqlms.files.writing import SUFFIXES, check_format, write_signal
from lqlms.jobs import report
from lqlms.jobs.fitting import Stages, solve
from lqlms.jobs.kinds import JOBS
from lqlms.jobs.problem import pose
from lqlms.jobs.result import Fit
from lqlms.parameters import Progress, read_number
from lqlms.rules import BUILT_IN, Rule

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
MAX_RULES = 100
_PROBLEM_OPTIONS = ("job", "input", "desired", "delay", "rate", "hum", "harmonics")
_RULE_PREFIX = "rule_"  # keeps a rule's param apart from the command's own options


def _rule_params() -> dict[str, dict[type[Rule], param.Parameter]]:
    """Each name that some rule has a param of, and those rules."""
    found: dict[str, dict[type[Rule], param.Parameter]] = {}
    for kind in BUILT_IN:
        for name in kind.param:
            if isinstance(kind.param[name], param.Number | param.Boolean | param.Selector):
                found.setdefault(name, {})[kind] = kind.param[name]
    return found


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="FILE", help="the input or noise reference; or a file with every signal")
    add("second", metavar="DESIRED_FILE", nargs="?", help="the desired signal, such as the microphone's")
    add = parser.add_argument_group("the job (whatever is left out is chosen from the data)").add_argument
    add("--job", choices=JOBS, help="identify (also cancels echoes) for two signals, predict for one")
    add("--input", metavar="COLUMN", help="a column, channel or variable: a name, or a number from 1")
    add("--desired", metavar="COLUMN", help="likewise; also picks the signal of a job that takes one")
    add("--taps", type=int, help="the filter's length")
    add("--delay", type=int, help="the lag of the first weight, in samples")
    add("--rate", type=float, metavar="HZ", help="the sample rate, for files that do not state it")
    add("--hum", type=float, metavar="HZ", help="cancel mains hum at this frequency")
    add("--harmonics", type=int, default=3, metavar="N", help="multiples of the hum to cancel (default: 3)")
    add = parser.add_argument_group("results").add_argument
    add("--json", action="store_true", help="print one JSON object in place of the summary")
    add("-o", "--output", type=Path, metavar="FILE", help=f"write the cleaned signal: {' '.join(SUFFIXES)}")
    add("--weights", type=Path, metavar="FILE", help="write the final weights, in the same formats")
    add("--plot", type=Path, metavar="FILE", help=f"write a plot: {' '.join(PLOT_SUFFIXES)}")
    add("--overwrite", "--force", action="store_true", help="replace files that exist")
    add = parser.add_argument_group(
        "the rule (several values, with commas between, are compared)"
    ).add_argument
    names = ", ".join(kind.__name__ for kind in BUILT_IN)
    add("--rule", type=_words, action="extend", help=f"{names} or all (default: {BUILT_IN[0].__name__})")
    for name, owners in _rule_params().items():
        doc = (next(iter(owners.values())).doc or "").replace("%", "%%")
        rules = (
            ", ".join(kind.__name__ for kind in owners) if 2 * len(owners) <= len(BUILT_IN) else "most rules"
        )
        option = f"--{name.replace('_', '-')}"
        add(
            option,
            dest=_RULE_PREFIX + name,
            type=_words,
            action="extend",
            metavar="VALUE",
            help=f"{doc} [{rules}]",
        )


def _value(declared: param.Parameter, word: str) -> Any:
    """The value that a word stands for, or else the word, for the param to refuse by name."""
    if isinstance(declared, param.Boolean):
        return {"true": True, "false": False}.get(word.lower(), word)
    if isinstance(declared, param.Selector):
        return {str(choice): choice for choice in declared.objects}.get(word, word)
    return read_number(word, isinstance(declared, param.Integer))


def _kinds(word: str, is_complex: bool) -> list[type[Rule]]:
    if word == "all":
        return [kind for kind in BUILT_IN if kind.accepts_complex or not is_complex]
    by_name = {kind.__name__.lower(): kind for kind in BUILT_IN} | {"lq": BUILT_IN[0], "nlms": BUILT_IN[0]}
    if (key := "".join(filter(str.isalnum, word.lower()))) not in by_name:
        raise ValueError(
            f"--rule must be all or one of {', '.join(k.__name__ for k in BUILT_IN)}; got {word!r:.60}"
        )
    return [by_name[key]]


def _rules(args: argparse.Namespace, is_complex: bool = False) -> list[Rule]:
    """Every chosen rule, at every combination of the values given for its params."""
    kinds = [kind for word in args.rule or ["lq"] for kind in _kinds(word, is_complex)]
    given = {name: words for name in _rule_params() if (words := getattr(args, _RULE_PREFIX + name))}
    for name in given:
        if not any(name in kind.param for kind in kinds):
            owners = ", ".join(kind.__name__ for kind in _rule_params()[name])
            raise ValueError(f"--{name.replace('_', '-')} goes with --rule {owners}; got none of these")

    def variants(kind: type[Rule]) -> Iterator[Rule]:
        own = {
            name: [_value(kind.param[name], w) for w in words]
            for name, words in given.items()
            if name in kind.param
        }
        return (kind(**dict(zip(own, values, strict=True))) for values in itertools.product(*own.values()))

    rules = list(itertools.islice(itertools.chain(*map(variants, kinds)), MAX_RULES + 1))
    if len(rules) > MAX_RULES:
        raise ValueError(f"One call compares at most {MAX_RULES} rules; got more")
    return list(dict.fromkeys(rules))


def _check_destinations(args: argparse.Namespace) -> None:
    paths = [path for path in (args.output, args.weights, args.plot) if path]
    targets = [check_destination(path, args.overwrite) for path in paths]
    sources = {Path(name).resolve() for name in (args.first, args.second) if name}
    if len({*targets} - sources) < len(targets):
        raise ValueError("--output, --weights and --plot must each name a file of its own, and not an input")
    if args.plot and args.plot.suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"--plot must end in one of {', '.join(PLOT_SUFFIXES)}; got {args.plot}")


@contextlib.contextmanager
def _progress_bar() -> Iterator[Stages]:
    """It shows on a terminal, once the work has gone on for a second."""
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1, delay=1, leave=False, disable=None, miniters=0, bar_format=layout) as bar:

        def stage(name: str) -> Progress:
            bar.set_description_str(name, refresh=False)
            return lambda done, total: bar.update(done / total - bar.n)

        yield stage


def _write(args: argparse.Namespace, fits: list[Fit], progress: Progress) -> list[str]:
    """Write the files that were asked for, all of them or none. Returns notes."""
    best, notes = fits[0], []

    def counted(blocks: Any) -> Iterator[Any]:
        done = 0
        for block in blocks:
            progress(done, best.samples)
            done += len(block)
            yield block

    streams: list[tuple[Path, Callable]] = [
        (args.output, best.cleaned_stream),
        (args.weights, best.weights_stream),
    ]
    with contextlib.ExitStack() as stack:
        for path, make in streams:
            if path:
                stream, draft = make(), stack.enter_context(creating(path, args.overwrite))
                notes += [
                    f"Wrote {path}.",
                    write_signal(draft, path, stream._replace(blocks=counted(stream.blocks))),
                ]
        if args.plot:
            from lqlms.plots.fit_picture import save_picture

            save_picture(fits, stack.enter_context(creating(args.plot, args.overwrite)))
            notes.append(f"Wrote {args.plot}.")
    return list(filter(None, notes))


def run(args: argparse.Namespace) -> int:
    _rules(args)  # a mistake in the options shows before any file is read
    _check_destinations(args)
    with _progress_bar() as stage:
        options = {name: getattr(args, name) for name in _PROBLEM_OPTIONS}
        problem = pose(args.first, args.second, progress=stage("Reading"), **options)
        for path in filter(None, (args.output, args.weights)):
            check_format(path, problem.rate, problem.is_complex)
        fits = solve(problem, _rules(args, problem.is_complex), args.taps, stage)
        best = fits[0]
        if not best.diverged:
            best.notes += _write(args, fits, stage("Writing"))
    if args.json:
        others = {"comparison": [result.as_dict() for result in fits]} if len(fits) > 1 else {}
        print(json.dumps(best.as_dict() | others, allow_nan=False))
    else:
        print(*[report.comparison(fits)] * (len(fits) > 1), report.summary(best), sep="\n\n")
    if best.diverged:
        sys.stdout.flush()
        raise ValueError(best.diagnosis)
    return 0
