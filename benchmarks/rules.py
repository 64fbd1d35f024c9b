"""Every rule against the fastest peer that has it: `python benchmarks/rules.py`.

Times are nanoseconds per sample. Peers get their input in the form that they want, made beforehand, and
those in pure Python get shorter signals. `Experiment` is timed whole, with its random draws cached.
"""

import statistics
from functools import partial

import cmsisdsp
import numpy as np
import padasip
import pydaptivefiltering
import pyroomacoustics
from timing import best_times, print_table

import lqlms
from lqlms import signals

LENGTHS, RLS_LENGTHS = (6, 64, 1024), (6, 64, 256)
SAMPLES, PEER_SAMPLES, TRIALS = 20_000, 300, 8
SMALL = 1e-5  # a step at which no rule diverges


def data(size, dtype):
    rng = np.random.default_rng(0)
    return [signals.gaussian(rng, size, np.dtype(dtype).kind == "c").astype(dtype) for _ in range(2)]


def with_padasip(name, **options):
    def prepare(x, d, taps):
        lines = padasip.input_from_history(np.append(np.zeros(taps - 1), x), taps)
        return lambda: getattr(padasip.filters, f"Filter{name}")(taps, w="zeros", **options).run(d, lines)

    return "padasip", False, prepare


def with_pydaptive(name, takes_complex=True, **options):
    def prepare(x, d, taps):
        return lambda: getattr(pydaptivefiltering, name)(taps - 1, **options).optimize(x, d)

    return "pydaptivefiltering", takes_complex, prepare


def room_rls(x, d, taps):
    def run():
        peer = pyroomacoustics.adaptive.RLS(taps)
        for sample in zip(x, d, strict=True):
            peer.update(*sample)

    return run


PEERS = {
    lqlms.LMS(mu=SMALL): [with_padasip("LMS", mu=SMALL), with_pydaptive("LMS", step_size=SMALL)],
    lqlms.LeakyLMS(mu=SMALL): [],
    lqlms.SignError(mu=SMALL): [with_pydaptive("SignError", False, step_size=SMALL)],
    lqlms.SignData(mu=SMALL): [with_pydaptive("SignData", step_size=SMALL)],
    lqlms.SignSign(mu=SMALL): [with_padasip("SSLMS", mu=SMALL)],
    lqlms.LMF(mu=SMALL): [with_padasip("LMF", mu=SMALL)],
    lqlms.GNGD(): [with_padasip("GNGD", mu=0.5)],
    lqlms.SetMembership(bound=1): [with_pydaptive("SMNLMS", gamma_bar=1, gamma=1e-6)],
    lqlms.MMax(): [],
    lqlms.Sequential(): [],
    lqlms.IPNLMS(): [],
    lqlms.DeltaRule(): [],
    lqlms.AffineProjection(): [with_padasip("AP", mu=0.5, order=4), with_pydaptive("AffineProjection", L=3)],
    lqlms.RLS(): [
        with_padasip("RLS", mu=0.999),
        with_pydaptive("RLS", forgetting_factor=0.999, delta=0.1),
        ("pyroomacoustics", False, room_rls),
    ],
}


def per_sample(contenders, rounds=3):
    """`contenders` pairs each call with the number of samples that it handles."""
    seconds = best_times(*(call for call, _ in contenders), rounds=rounds)
    return [1e9 * time / size for time, (_, size) in zip(seconds, contenders, strict=True)]


def measure(rule, taps, dtype, peers):
    """Our times through adapt and Experiment, then each peer's."""
    slowdown = max(1, taps**2 // 1600) if isinstance(rule, lqlms.RLS) else 1
    size, peer_size = SAMPLES // slowdown, max(30, PEER_SAMPLES // slowdown)
    signal = signals.White(complex_valued=dtype is complex)
    experiment = lqlms.Experiment(rule=rule, signal=signal, taps=taps, trials=TRIALS, iterations=size // 4)
    ours = [
        (partial(lqlms.adapt, rule, *data(size, dtype), taps, warn=False), size),
        (experiment.run, TRIALS * experiment.iterations),
    ]
    return per_sample(ours + [(prepare(*data(peer_size, dtype), taps), peer_size) for *_, prepare in peers])


def listed(values):
    return " / ".join(f"{value:,.0f}" for value in values)


def lead(theirs, ours):
    ratios = np.divide(theirs, ours)
    return f"{statistics.geometric_mean(ratios):.1f} ({ratios.min():.1f})"


def python_peers(dtype):
    rows = []
    for rule, peers in PEERS.items():
        if dtype is complex and not rule.accepts_complex:
            continue
        peers = [peer for peer in peers if peer[1] or dtype is float]
        lengths = RLS_LENGTHS if isinstance(rule, lqlms.RLS) else LENGTHS
        times = np.array([measure(rule, taps, dtype, peers) for taps in lengths]).T
        against = ["none has it", "", "", ""]
        if peers:
            fastest, names = times[2:].min(axis=0), {peers[i][0] for i in times[2:].argmin(axis=0)}
            against = [", ".join(sorted(names)), listed(fastest), *(lead(fastest, t) for t in times[:2])]
        rows.append([type(rule).__name__, listed(times[0]), listed(times[1]), *against])
    print_table(
        f"{np.dtype(dtype)} at L = {listed(LENGTHS)} (RLS: {listed(RLS_LENGTHS)}). "
        "A lead is the geometric mean over lengths, with the least in brackets.",
        ["rule", "adapt", "Experiment", "fastest peer", "its time", "adapt's lead", "Experiment's lead"],
        rows,
    )


def arm_lms(x, d, taps):
    peer, zeros = cmsisdsp.arm_lms_instance_f32(), partial(np.zeros, dtype=np.float32)
    cmsisdsp.arm_lms_init_f32(peer, taps, zeros(taps), zeros(taps + len(x) - 1), SMALL)
    return cmsisdsp.arm_lms_f32(peer, x, d, zeros(len(x)))


def compiled_peer():
    rule, size, rows = lqlms.LMS(mu=SMALL), 80_000, []
    x, d = data(size, np.float32)
    for taps in 6, 16, 37, 64, 256, 600, 1024, 2000:
        experiment = lqlms.Experiment(
            rule=rule, signal=signals.White(), taps=taps, trials=20, iterations=4000
        )
        calls = partial(lqlms.adapt, rule, x, d, taps), experiment.run, partial(arm_lms, x, d, taps)
        rows.append([taps, *per_sample([(call, size) for call in calls], rounds=7)])
    _, adapt, ensemble, arm = zip(*rows, strict=True)
    print_table(
        "LMS against CMSIS-DSP's arm_lms_f32",
        ["L", "adapt, float32", "Experiment, float64", "CMSIS-DSP"],
        [*rows, ["lead", lead(arm, adapt), lead(arm, ensemble), ""]],
    )


def in_blocks(stream, blocks):
    for x, d in blocks:
        stream.process(x, d)


def one_by_one(peer, lines, d):
    for desired, line in zip(d, lines, strict=True):
        peer.adapt(desired, line)


def streaming(taps=32, size=2048):
    x, d = data(size, float)
    lines = list(padasip.input_from_history(np.append(np.zeros(taps - 1), x), taps))
    peers = {
        lqlms.LqLMS(): ("NLMS", 0.5), lqlms.LMS(mu=SMALL): ("LMS", SMALL), lqlms.GNGD(): ("GNGD", 0.5),
        lqlms.LMF(mu=SMALL): ("LMF", SMALL), lqlms.SignSign(mu=SMALL): ("SSLMS", SMALL),
        lqlms.AffineProjection(): ("AP", 0.5), lqlms.RLS(): ("RLS", 0.999),
    }  # fmt: skip
    rows = []
    for rule, (name, step) in peers.items():
        splits = [list(zip(x.reshape(-1, n), d.reshape(-1, n), strict=True)) for n in (1, 64, 1024)]
        calls = [partial(in_blocks, lqlms.Filter(rule, taps), blocks) for blocks in splits]
        peer = getattr(padasip.filters, f"Filter{name}")(taps, mu=step, w="zeros")
        times = per_sample([(call, size) for call in (*calls, partial(one_by_one, peer, lines, d))], rounds=5)
        rows.append([type(rule).__name__, *times, times[-1] / times[0]])
    header = ["rule", "blocks of 1", "of 64", "of 1024", "padasip's adapt", "lead at 1"]
    print_table(f"Filter.process at L = {taps}", header, rows)


if __name__ == "__main__":
    compiled_peer()
    python_peers(float)
    python_peers(complex)
    streaming()
