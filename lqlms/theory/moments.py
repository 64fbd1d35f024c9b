"""The moments of X and F(X) that drive the weight error's covariance K, if delay lines are independent.

    K⁺ = K − μ(AK + KAᴴ) + μ²·E[F (XᵀKX̄) Fᴴ] + μ²σ²·E[FFᴴ],    A = E[FXᵀ],    excess MSE = E[XᵀKX̄]

K is a vector of coordinates in the eigenbasis of the input's correlation matrix. A short filter keeps all of
them. A long one keeps only the diagonal, summed over groups of nearly equal eigenvalues.
"""

import dataclasses
import functools
import itertools
import math

import numpy as np

from lqlms.cache import shared
from lqlms.parameters import Progress
from lqlms.rules import Rule
from lqlms.signals import Recording, Signal, Sinusoid
from lqlms.simulation.scenario import Scenario
from lqlms.simulation.steady import lap
from lqlms.theory.directions import linear_form, sample_directions

MOST_TAPS = 2048
_MOST_COORDINATES = 144  # all of K for 16 real taps or 12 complex ones
_GROUP_RATIO = 1.2
_UNEXCITED = 1e-9  # of the input's power. Error along such a direction never reaches the output.
_ONE_THREAD = 2**18  # OpenBLAS shares out a larger product, and its threads stall on a busy machine


class Entries:
    """Coordinates that hold a whole Hermitian matrix over the `seen` directions, and keep inner products."""

    is_exact = True

    def __init__(self, seen: int, is_complex: bool) -> None:
        self.seen, self.is_complex = seen, is_complex
        self._rows, self._columns = np.triu_indices(seen, 1)
        self.identity = self._pack(np.ones(seen), np.zeros(len(self._rows)))

    def of_outer(self, vectors: np.ndarray) -> np.ndarray:
        """The coordinates of u·uᴴ for each column u, as columns."""
        u = vectors[: self.seen]
        return self._pack((u * u.conj()).real, u[self._rows] * (math.sqrt(2) * u.conj())[self._columns])

    def _pack(self, diagonal: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return np.concatenate([diagonal, upper.real, upper.imag] if self.is_complex else [diagonal, upper])

    def lyapunov(self, drift: np.ndarray) -> np.ndarray:
        """The matrix of K → AK + KAᴴ."""
        size, pairs = self.seen, len(self._rows)
        units = np.zeros((size + pairs * (1 + self.is_complex), size, size), drift.dtype)
        units[range(size), range(size), range(size)] = 1
        for part, value in enumerate([1, 1j][: 1 + self.is_complex]):
            which = size + part * pairs + np.arange(pairs)
            units[which, self._rows, self._columns] = value / math.sqrt(2)
            units[which, self._columns, self._rows] = np.conj(value) / math.sqrt(2)
        images = drift[:size, :size] @ units
        return 2 * np.einsum("aij,bij->ab", units.conj(), images).real


class Groups:
    """Coordinates that hold the sums of a matrix's diagonal over runs of the `seen` directions."""

    is_exact = False

    def __init__(self, eigenvalues: np.ndarray) -> None:
        bands = np.log(eigenvalues[0] / eigenvalues) // math.log(_GROUP_RATIO)
        _, self._starts, self.sizes = np.unique(bands, return_index=True, return_counts=True)
        self.seen, self.identity = len(eigenvalues), self.sizes

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[: self.seen], self._starts)

    def of_outer(self, vectors: np.ndarray) -> np.ndarray:
        return self.total((vectors * vectors.conj()).real)


@dataclasses.dataclass(frozen=True)
class Moments:
    """With k for K: k⁺ = k − μ·decay·k + μ²·spread·k + μ²σ²·noise, and the excess MSE is readout·k."""

    basis: np.ndarray  #: Eigenvectors of E[X̄Xᵀ] as columns, the strongest first.
    coordinates: Entries | Groups
    drift: np.ndarray  #: A in that basis; for a long filter, its diagonal.
    decay: np.ndarray
    spread: np.ndarray
    noise: np.ndarray
    readout: np.ndarray
    overlap: float  #: See `_overlap`. It is 0 unless the filter is short and the input white.
    drag: np.ndarray | float  #: The part of that effect that depends on the error's direction.
    rare_share: float  #: The share of E‖F‖² that the largest thousandth of the samples make up.

    @property
    def nbytes(self) -> int:
        return self.drift.nbytes + 2 * self.decay.nbytes + self.basis.nbytes

    @functools.cached_property
    def limit(self) -> float:
        """The step below which K stays bounded."""
        if np.linalg.eigvals(self.decay).real.min() <= 0:
            return 0.0
        return float(1 / np.linalg.eigvals(np.linalg.solve(self.decay, self.spread)).real.max())

    def steady(self, mu: float) -> np.ndarray:
        """The k at which a stable step ends, at unit noise."""
        return mu * np.linalg.solve(self.decay - mu * self.spread, self.noise)

    def misadjustment(self, mu: float) -> float:
        """The steady-state excess MSE over the noise variance."""
        return float(self.readout @ self.steady(mu)) if mu < self.limit else math.inf

    def transition(self, mu: float, noise_variance: float) -> np.ndarray:
        """The matrix that takes k one iteration on. k has a 1 appended, which carries the noise's term."""
        felt = min(mu, self.limit / 2)
        pace = 1 + self.overlap * felt
        matrix = np.eye(len(self.decay) + 1)
        matrix[:-1, :-1] += pace * mu * (mu * self.spread - self.decay) + mu * felt * self.drag
        matrix[:-1, -1] = pace * mu * mu * noise_variance * self.noise
        return matrix


@shared
def correlation(signal: Signal) -> np.ndarray:
    """E[x̄(k)·x(k − j)] for j from 0 to `MOST_TAPS`."""
    x, weight = lap(signal), np.ones(1)
    if not isinstance(signal, Recording):
        # A Hann taper hides the seam of the loop, which would make a pure tone look like a noisy one.
        cosine = np.cos(2 * np.pi * np.arange(len(x)) / len(x))
        x, weight = x * (1 - cosine), 1 + cosine[: MOST_TAPS + 1] / 2
    forward, back = (np.fft.fft, np.fft.ifft) if signal.is_complex else (np.fft.rfft, np.fft.irfft)
    return back(np.abs(forward(x)) ** 2, len(x))[: MOST_TAPS + 1].conj() / (len(x) * weight)


@shared
def eigenvectors(signal: Signal, taps: int) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of E[X̄Xᵀ] that the input excites, largest first, and all its eigenvectors."""
    distance = np.arange(taps) - np.arange(taps)[:, None]
    lags = correlation(signal)[abs(distance)]
    values, vectors = np.linalg.eigh(np.where(distance >= 0, lags, lags.conj()))
    return values[values > _UNEXCITED * values.sum()][::-1], np.ascontiguousarray(vectors[:, ::-1])


def why_no_theory(scenario: Scenario, rule: Rule) -> str:
    """What stands in the way of a prediction, or nothing."""
    if linear_form(rule) is None:
        return (
            f"There is no theory for {rule.label}: it covers rules of the form W ← W + μ·e·F(X), "
            "such as LMS and the Lq family"
        )
    if scenario.taps > MOST_TAPS:
        return f"There is no theory for filters of more than {MOST_TAPS:,} taps; got {scenario.taps:,}"
    if not scenario.signal.power:
        return "There is no theory for an input that is all zeros"
    return ""


def is_white(signal: Signal, taps: int) -> bool:
    """Whether the samples in a delay line are uncorrelated."""
    lags = np.abs(correlation(signal)[:taps])
    return not isinstance(signal, Recording) and bool(lags[1:].max(initial=0) < 0.03 * lags[0])


@shared
def _stretches(signal: Signal, size: int) -> tuple[np.ndarray, ...]:
    """Two stretches of a generated input to sample from.

    A tone comes twice with opposite noise. Otherwise the noise's sampling error would swamp the small
    eigenvalues of A, and could change their sign.
    """
    rng, times = np.random.default_rng(2), np.arange(size)
    first = signal.generate(rng, times, 0)
    if isinstance(signal, Sinusoid):
        return first, 2 * signal.replace(noise_variance=0).generate(rng, times, 0) - first
    return first, signal.generate(rng, times + size, 0)


def _sum_outer(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b.T for wide arrays, in pieces that one thread does if the arrays are low."""
    width = max(256, _ONE_THREAD // (len(a) * len(b)))
    return np.sum([a[:, i : i + width] @ b[:, i : i + width].T for i in range(0, a.shape[1], width)], axis=0)


def _overlap(lines: np.ndarray, moves: np.ndarray) -> tuple[float, np.ndarray]:
    """How much faster, per unit of μ, the error falls on white input because delay lines share samples.

    With G = FXᵀ and S = G + Gᴴ, the product of successive updates has a term μ²·Σⱼ Cov(Sⱼ, S₀) that
    independence drops. Returns its trace over that of the leading term, −μ·E[S], and the rest of it, which
    makes an error that is alike in neighbouring taps fall more slowly.
    """
    taps, x_bar, f = lines.shape[1], lines[: 2**13].T.conj(), moves[: 2**13].T.copy()
    halves = (f, x_bar), (x_bar, f)  # S is the sum of their outer products
    mean = sum(_sum_outer(left, right.conj()) for left, right in halves) / f.shape[1]
    covariance = -(taps - 1) * mean @ mean
    for lag, (left, inner), (outer, right) in itertools.product(range(1, taps), halves, halves):
        factors = np.einsum("ik,ik->k", inner[:, lag:].conj(), outer[:, :-lag])
        covariance += _sum_outer(left[:, lag:] * factors, right[:, :-lag].conj()) / len(factors)
    covariance, trace = (covariance + covariance.conj().T) / 2, np.trace(covariance).real
    return float(-trace / np.trace(mean).real), covariance - trace / taps * np.eye(taps)


@shared
def _moments(signal: Signal, taps: int, rule: Rule, *, progress: Progress | None = None) -> Moments:
    """The moments of a rule from `linear_form`, sampled from the input."""
    eigenvalues, basis = eigenvectors(signal, taps)
    is_short = (taps * taps if signal.is_complex else taps * (taps + 1) // 2) <= _MOST_COORDINATES
    coordinates = Entries(len(eigenvalues), signal.is_complex) if is_short else Groups(eigenvalues)
    count = 2**15 if taps <= 8 else 2**14 if taps <= 128 else 2**13 if taps <= 512 else 2**12
    stride = (
        -(-len(signal.samples) // count) if isinstance(signal, Recording) else 1 if is_short else taps // 8
    )
    sizes: list[np.ndarray] = []
    drag: np.ndarray | float = 0.0
    sums, overlap = [], 0.0
    for x in _stretches(signal, count // 2 * stride + taps - 1):
        for lines, moves in sample_directions(rule, x, taps, stride):
            if progress:
                progress(sum(map(len, sizes)), count)
            if isinstance(coordinates, Entries) and not sizes and is_white(signal, taps):
                overlap, uneven = _overlap(lines, moves)
                drag = coordinates.lyapunov(basis.conj().T @ uneven @ basis / 2)
            sizes.append(np.einsum("ki,ki->k", moves, moves.conj()).real)
            width = 1024 if is_short else len(lines)
            for i in range(0, len(lines), width):
                x_bar, f = (basis.conj().T @ rows[i : i + width].T for rows in (lines.conj(), moves))
                of_f, of_x = coordinates.of_outer(f), coordinates.of_outer(x_bar)
                drift = f @ x_bar.conj().T if is_short else np.einsum("ik,ik->i", f, x_bar.conj())
                sums.append((drift, _sum_outer(of_f, of_x), of_f.sum(axis=1), of_x.sum(axis=1)))
    drift, spread, noise, readout = (np.sum(parts, axis=0) / count for parts in zip(*sums, strict=True))
    if not (np.isfinite(spread).all() and spread.any()):
        raise ValueError(f"The update of {rule.label} on this input must be finite and not always zero")
    if isinstance(coordinates, Groups):
        rates = coordinates.total(drift) / coordinates.sizes
        decay, drift = np.diag(2 * rates.real), np.repeat(rates, coordinates.sizes)
        drift = np.pad(drift, (0, taps - coordinates.seen))
        spread, readout = spread / coordinates.sizes, readout / coordinates.sizes
    else:
        decay = coordinates.lyapunov(drift)
    size = np.concatenate(sizes)
    rare_share = float(np.partition(size, -count // 1000)[-count // 1000 :].sum() / size.sum())
    return Moments(basis, coordinates, drift, decay, spread, noise, readout, overlap, drag, rare_share)


def moments_of(signal: Signal, taps: int, rule: Rule, progress: Progress | None) -> Moments:
    """The moments of a rule that has theory, whatever its step."""
    unit = linear_form(rule)
    assert unit is not None
    return _moments(signal, taps, unit, progress=progress)


def iterate(transition: np.ndarray, start: np.ndarray, count: int) -> np.ndarray:
    """transitionᵏ·start for k from 0 to before `count`, as rows. A vector stands for a diagonal matrix."""
    if transition.ndim == 1:
        return start * transition ** np.arange(count)[:, None]
    rows = start[None]
    while len(rows) < count:
        rows, transition = np.concatenate([rows, rows @ transition.T]), transition @ transition
    return rows[:count]


def observe(transition: np.ndarray, start: np.ndarray, readout: np.ndarray, count: int) -> np.ndarray:
    """readout·transitionᵏ·start for k from 0 to before `count`, from two tables of about √count rows."""
    width = 2 ** math.ceil(math.log2(count) / 2)
    coarse = iterate(np.linalg.matrix_power(transition, width), start, -(-count // width))
    return (coarse @ iterate(transition.T, readout, width).T).ravel()[:count]
