"""Fit the effects and the errors of a batch of series together.

Each round whitens the columns, solves a ridge regression whose prior sizes follow the evidence
(MacKay, "Bayesian Interpolation", 1992), and then runs the robust filter through the residuals to
weigh the rows anew. So a value is an outlier only if the effects do not explain it.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit, exprel

from skts.forecasters.structural.kalman import Weights, whiten
from skts.forecasters.structural.knobs import K
from skts.forecasters.structural.noise import Likelihood, Rhythm
from skts.forecasters.structural.tracking import MEMORY_SIZE, SURPRISE, Habits, Rows, Track, follow

_N_DRAWS = 7
_LARGEST = 1e4
"""The largest prior size. More would leave the solve too few digits."""
_LEAST_NOISE = 1e-9
N_BINS = 24
"""The most parts of a season that have a loading of their own."""


class Prior(NamedTuple):
    """What is believed before a series is seen. The first column is the steady drift."""

    mean: np.ndarray
    size: np.ndarray
    """The likeliest standard deviation of each coefficient, over that of the noise."""
    group: np.ndarray
    """Columns of one group share their size."""
    period: np.ndarray
    """The steps after which the column's pattern repeats, or 0."""
    sign: np.ndarray
    """1 or -1 if the coefficient must have that sign."""
    sharp: np.ndarray
    pooled: np.ndarray
    """Whether a panel learns the column's mean."""
    relative: np.ndarray
    """Whether the size is over that of the noise."""
    noise: np.ndarray
    """The mean of the parameters of the errors."""
    settings: np.ndarray
    """Some likely values of them, to start from."""
    robust: bool

    def take(self, columns: np.ndarray) -> "Prior":
        """The prior of some columns."""
        return Prior(*(field[columns] for field in self[:-3]), *self[-3:])


class Batch(NamedTuple):
    """Series padded at their ends with NaN; the first two axes are (series, step)."""

    values: np.ndarray
    columns: np.ndarray
    slots: np.ndarray
    activity: np.ndarray


class Effort(NamedTuple):
    """How long to work on each series."""

    trial_rounds: int = int(K("TRIAL", 2))
    rounds: int = int(K("ROUNDS", 2))
    size_updates: int = int(K("MACKAY", 2))
    scoring_steps: int = int(K("STEPS", 2))
    origins: int = 100


class Fit(NamedTuple):
    """The estimates; each array has a row for each series."""

    coefficients: np.ndarray
    errors: np.ndarray
    """Their standard errors."""
    known: np.ndarray
    """The share of each that the data has determined; their sum is the degrees of freedom."""
    centre: np.ndarray
    sigma: np.ndarray
    noise: np.ndarray
    profile: np.ndarray
    """The loading in each bin of the two seasons."""
    tilt: np.ndarray
    """How the loading grows with the effects: their mean, their spread, and the rate."""
    tolerance: np.ndarray
    drift: np.ndarray
    """The steady growth in a step at the series' end, in standard deviations."""
    drift_decay: np.ndarray
    bend: np.ndarray
    """How fast growth slows as it goes on."""
    activity: np.ndarray

    def habits(self, rhythm: Rhythm) -> Habits:
        """The settings of the filter."""
        doubt = self.errors[:, 0] / self.sigma
        systems = rhythm.systems(self.noise)
        return Habits(systems, self.drift, doubt**2, self.drift_decay, self.tolerance, self.activity)


class Posterior(NamedTuple):
    """Of the coefficients' distance from their prior mean, in units of their prior sizes."""

    mean: np.ndarray
    root: np.ndarray
    """``root @ root.T`` is the covariance, over the variance of the noise."""
    variance: np.ndarray
    """Of the noise."""

    @classmethod
    def of(cls, gram: np.ndarray, sizes: np.ndarray, count: np.ndarray) -> "Posterior":
        """From the products of the whitened columns, whose last one is the target."""
        root = gram[:, :-1, :-1] * sizes[:, None] * sizes[..., None]
        np.einsum("sii->si", root)[:] += 1
        for matrix in root:  # Transposed, LAPACK works in place.
            lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
            lapack.dtrtri(matrix.T, lower=True, overwrite_c=True)
        half = (gram[:, -1:, :-1] * sizes[:, None]) @ root
        rest = gram[:, -1, -1] * (1 + 1e-12) - (half**2).sum(axis=(1, 2))
        variance = np.maximum(rest / count, _LEAST_NOISE**2)
        return cls((root @ half.swapaxes(1, 2))[..., 0], root, variance)

    def doubt(self) -> np.ndarray:
        """The share of each coefficient's prior variance that is left."""
        return np.einsum("sij,sij->si", self.root, self.root)


def fit_batch(
    batch: Batch, prior: Prior, rhythm: Rhythm, effort: Effort, pool: bool = False
) -> tuple[Fit, Rows, Prior]:
    """Fit each series. With ``pool``, the prior is learned from them too."""
    seen = ~np.isnan(batch.values)
    n_series, count = len(seen), np.maximum(seen.sum(axis=1) - 1, 1)
    spans = seen.shape[1] - seen[:, ::-1].argmax(axis=1)
    values = np.where(seen, batch.values, 0)
    centre = values.sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    target = values - centre[:, None] - batch.columns @ prior.mean
    table, given = np.concatenate([batch.columns, target[..., None]], axis=2), prior
    weights = Weights(seen * 1.0, np.zeros(seen.shape), np.zeros(seen.shape), np.ones(seen.shape))
    noise, profile = np.tile(prior.noise, (n_series, 1)), np.ones((n_series, 2 * N_BINS))
    tilt = np.tile([0.0, 1, 0], (n_series, 1))
    alone = np.bincount(prior.group)[prior.group] == 1
    ceiling = ceilings(prior.size, prior.period, spans[:, None])
    sizes, tolerance = np.minimum(prior.size, ceiling), np.full(n_series, SURPRISE if prior.robust else np.inf)
    age = np.maximum(spans[:, None] - np.arange(seen.shape[1]), 0)
    recency = 1 / (1 + (age / (K("RECENT", 1e5) * rhythm.pace)) ** 2)
    if effort.trial_rounds and prior.robust:
        # Without the sharp columns a burst shows as outliers. If it recurs, they then explain it.
        plain = batch._replace(columns=batch.columns.compress(~prior.sharp, axis=2))
        fit, rows, _ = fit_batch(plain, prior.take(~prior.sharp), rhythm, Effort(0, effort.trial_rounds, 1, int(K("TSTEPS", 0)), 0))
        weights = _weights(run(rows, fit, rhythm), rows.loading.reshape(seen.shape))
        if K("TNOISE", 0):
            noise = fit.noise
    for number in range(effort.rounds):
        systems = rhythm.systems(noise)
        systems[:, 0] += K("NFLOOR", 0.3) * max(1 - 1 / rhythm.pace, 0)
        white = whiten(table, systems, weights, batch.slots, sum(rhythm.slots))[0]
        gram = white.swapaxes(1, 2) @ white
        shift = np.zeros(len(prior.mean))
        for update in range(effort.size_updates):
            posterior = Posterior.of(gram, sizes, count)
            least = _escapes(posterior, sizes, prior)
            sizes, learned = _resized(posterior, sizes, prior, given if pool else None)
            sizes = np.maximum(sizes, least * alone * (update == 0))
            sizes[:, 0] = np.hypot(prior.size[0], least[:, 0])
            sizes, shift, prior = np.minimum(sizes, ceiling), learned.mean - prior.mean, learned
            if shift.any():
                table[..., -1] -= batch.columns @ shift
                gram[:, -1] -= shift @ gram[:, :-1]
                gram[..., -1] -= gram[..., :-1] @ shift
        posterior = Posterior.of(gram, sizes, count)
        coefficients, sigma = prior.mean + sizes * posterior.mean, np.sqrt(posterior.variance)
        coefficients[coefficients * prior.sign < 0] = 0
        errors = sizes * np.sqrt(doubt := posterior.doubt()) * sigma[:, None]
        lasting = spans * K("LAST", 0.5) * (1 + (coefficients[:, 0] / (errors[:, 0] + 1e-300) / K("LASTT", 3)) ** 2)
        fit = Fit(
            coefficients, errors, 1 - doubt, centre, sigma, noise, profile, tilt, tolerance,
            coefficients[:, 0] / sigma, np.exp(-1 / np.minimum(lasting, 1e6)), np.full(n_series, 1e-30), batch.activity,
        )  # fmt: skip
        rows = residual_rows(batch, fit, rhythm)
        if number == effort.rounds - 1:
            break
        track = run(rows, fit, rhythm)
        if number == effort.rounds - 2 and prior.robust and effort.origins:
            tolerance = _tolerances(rows, fit, rhythm)
            track = run(rows, fit._replace(tolerance=tolerance), rhythm)
        effects = values - centre[:, None] - sigma[:, None] * np.nan_to_num(rows.values.reshape(seen.shape))
        profile, tilt = _profiles(track.deviations.reshape(seen.shape), effects, seen, batch, rhythm)
        fit = fit._replace(profile=profile, tilt=tilt)
        weights = _weights(track, loadings(fit, np.arange(n_series)[:, None], batch.slots, effects, rhythm))
        weights = weights._replace(precision=weights.precision * recency)
        directions = sizes[..., None] * posterior.root @ _draws(sizes.shape[1])
        directions *= sigma[:, None, None] * (effort.scoring_steps > 0)
        directions = np.concatenate([(prior.mean - coefficients)[..., None], directions], axis=2)
        residuals = batch.columns @ directions[..., : 1 + _N_DRAWS * (effort.scoring_steps > 0)]
        residuals[..., 0] += table[..., -1]
        stride = max(round(K("THIN", 1) * rhythm.pace), 1)
        thinned = weights._replace(precision=weights.precision * (batch.slots[..., 0] % stride == 0))
        likelihood = Likelihood(residuals, thinned, batch.slots, rhythm, prior.noise)
        if number == 0:
            noise = likelihood.best_of(prior.settings[:, None].repeat(n_series, axis=1))
        for _ in range(effort.scoring_steps):
            noise = likelihood.improved(noise)
        if pool:
            prior = prior._replace(noise=(noise.sum(axis=0) + 3 * given.noise) / (n_series + 3))
    return fit, rows, prior


def straightened(fit: Fit, values: np.ndarray) -> Fit:
    """Let the growth of logarithms slow down as it has so far, at most as a straight line's does.

    The bend is the power of a Box-Cox transform under which the thirds of the level lie in line.
    """
    seen = ~np.isnan(values)
    spans = seen.shape[1] - seen[:, ::-1].argmax(axis=1)
    third = 3 * np.arange(seen.shape[1]) // spans[:, None]
    inside = [seen & (third == k) for k in range(3)]
    means = [np.where(x, values, 0).sum(axis=1) / np.maximum(x.sum(axis=1), 1) for x in inside]
    early, late = np.maximum(np.diff(means, axis=0), 0) + K("STR0", 0.3)
    total = np.maximum(fit.coefficients[:, 0] * spans, 1e-9)
    power = np.clip(3 * np.log(early / late) / total, 0, 1)
    return fit._replace(drift=fit.drift * exprel(-power * total), bend=np.maximum(power, 0.2) * fit.sigma)


def _weights(track: Track, loading: np.ndarray) -> Weights:
    parts = track.precision, track.outliers, track.jumps
    precision, outliers, jumps = (part.reshape(loading.shape) for part in parts)
    return Weights(precision, outliers, jumps, loading)


def refitted(batch: Batch, fit: Fit, rhythm: Rhythm, masks: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """On all rows, then on those of each mask: how far the coefficients move, and a root of their covariance."""
    rows = residual_rows(batch, fit, rhythm)
    weights = _weights(run(rows, fit, rhythm), rows.loading.reshape(batch.values.shape))
    fitted = batch.columns @ fit.coefficients[..., None]
    residuals = np.nan_to_num(batch.values - fit.centre[:, None])[..., None] - fitted
    table, systems = np.concatenate([batch.columns, residuals], axis=2), rhythm.systems(fit.noise)
    sizes = fit.errors / (fit.sigma[:, None] * np.sqrt(np.maximum(1 - fit.known, 1e-16)))
    balance = None  # The pull of all rows, which the prior's pull balances.
    for mask in [np.True_, *masks]:
        kept = weights._replace(precision=weights.precision * mask)
        white = whiten(table, systems, kept, batch.slots, sum(rhythm.slots))[0]
        gram = white.swapaxes(1, 2) @ white
        balance = gram[:, -1].copy() if balance is None else balance
        gram[:, -1] -= balance
        posterior = Posterior.of(gram, sizes, np.ones(1))
        yield sizes * posterior.mean, (sizes * fit.sigma[:, None])[..., None] * posterior.root


def ceilings(size: np.ndarray, period: np.ndarray, span: np.ndarray) -> np.ndarray:
    """The largest sizes. A season can be told from the level only as far as its cycles overlap."""
    cycles = span / np.maximum(period, 1e-9)
    overlap = np.clip((cycles - K("FADE0", 0.7)) / K("FADE1", 0.22), 0, 100)
    return np.minimum(np.where(period > 0, size * overlap**3, np.inf), _LARGEST)


def _escapes(posterior: Posterior, sizes: np.ndarray, prior: Prior) -> np.ndarray:
    """The size that each coefficient would have unshrunk, as far as its t statistic shows it.

    MacKay's update climbs only slowly from a small size to a large effect.
    """
    doubt = posterior.doubt().clip(1e-12, 1 - 1e-9)
    unshrunk = posterior.mean / (1 - doubt) / np.sqrt(posterior.variance)[:, None]
    t_squared = unshrunk**2 * (1 - doubt) / doubt
    # The smaller an effect is expected to be, the less likely it is to be large.
    odds = t_squared / 2 - K("ESC", 3) + K("ESCP", 1) * np.log(prior.size.clip(0.03, 1))
    return np.abs(unshrunk) * sizes * expit(2 * odds)


def _resized(
    posterior: Posterior, sizes: np.ndarray, prior: Prior, given: Prior | None
) -> tuple[np.ndarray, Prior]:
    """MacKay's update of the sizes; and of the prior, if the one that was ``given`` is learned."""
    known, offsets = 1 - posterior.doubt(), sizes * posterior.mean
    unit = np.where(prior.relative, 1, 1 / posterior.variance[:, None])
    squares = offsets**2 / posterior.variance[:, None]
    firsts = np.flatnonzero(np.diff(prior.group, prepend=-1))
    widths = np.diff(firsts, append=len(prior.group))
    squares, counts = (np.add.reduceat(x, firsts, axis=1).repeat(widths, 1) for x in (squares, known))
    # The prior size counts as much as this many coefficients that are known exactly.
    belief = np.where(widths > 1, K("BELIEF", 2), K("BELIEF1", 1)).repeat(widths)
    if given is not None:
        size = ((squares / unit).sum(axis=0) + belief * given.size**2) / (counts.sum(0) + belief)
        shift = offsets.sum(axis=0) / (known.sum(axis=0) + 1 + 0.1 * len(known))
        prior = prior._replace(size=np.sqrt(size), mean=prior.mean + prior.pooled * shift)
    sizes = np.sqrt((squares + belief * prior.size**2 * unit) / (counts + belief))
    return np.where((prior.mean + offsets) * prior.sign < 0, sizes / 100, sizes), prior


@lru_cache(maxsize=8)
def _draws(size: int) -> np.ndarray:
    return np.random.default_rng(0).choice([-1, 1], (size, _N_DRAWS)) / _N_DRAWS**0.5


def residual_rows(batch: Batch, fit: Fit, rhythm: Rhythm) -> Rows:
    """What the effects leave of the series, in standard deviations."""
    effects = (batch.columns[..., 1:] @ fit.coefficients[:, 1:, None])[..., 0]
    values = (batch.values - fit.centre[:, None] - effects) / fit.sigma[:, None]
    loading = loadings(fit, np.arange(len(values))[:, None], batch.slots, effects, rhythm)
    bounds = np.arange(len(values) + 1) * values.shape[1]
    return Rows(values.ravel(), loading.ravel(), batch.slots.reshape(-1, 2), bounds)


def run(
    rows: Rows, fit: Fit, rhythm: Rhythm, origins: np.ndarray | None = None, horizon: int = 0
) -> Track:
    """Run the filter through whole series."""
    memory = np.zeros((len(fit.sigma), MEMORY_SIZE + sum(rhythm.slots)))
    origins = np.zeros(0, np.intp) if origins is None else origins
    return follow(rows, fit.habits(rhythm), memory, rhythm.pace, origins, horizon)


def _tolerances(rows: Rows, fit: Fit, rhythm: Rhythm) -> np.ndarray:
    """Wide for a series whose surprises have lasted, and narrow if they were spikes."""
    widest, losses = 10 * SURPRISE, []
    for tolerance in SURPRISE, widest:
        track = run(rows, fit._replace(tolerance=np.full(len(fit.sigma), tolerance)), rhythm)
        losses.append(np.abs(track.errors).reshape(len(fit.sigma), -1))
    gain = np.log((losses[0] + 1) / (losses[1] + 1)).sum(axis=1)
    return SURPRISE * (widest / SURPRISE) ** expit(K("TOLG", 2) * gain - K("TOL0", 2) - np.log(rhythm.pace))


def bins_of(slots: np.ndarray, rhythm: Rhythm) -> np.ndarray:
    """The bin of each slot: a part of the short season, or a short cycle of the long one."""
    short, long = rhythm.slots
    parts = min(short, N_BINS), min(max(long // short, 1), N_BINS)
    bins = np.arange(short) * parts[0] // short, N_BINS + np.arange(long) * parts[1] // long
    return np.concatenate(bins)[slots]


def loadings(fit: Fit, series: np.ndarray, slots: np.ndarray, effects: np.ndarray, rhythm: Rhythm) -> np.ndarray:
    """The usual size of the errors at rows of these series."""
    bins = bins_of(slots, rhythm)
    mean, spread, rate = fit.tilt.T[:, series]
    tilted = np.exp(rate * ((effects - mean) / spread).clip(-2, 2))
    return fit.profile[series, bins[..., 0]] * fit.profile[series, bins[..., 1]] * tilted


def _profiles(deviations: np.ndarray, effects: np.ndarray, seen: np.ndarray, batch: Batch, rhythm: Rhythm) -> np.ndarray:
    """The mean distance from the level in each bin, over that in all, and shrunk towards 1."""
    count = np.maximum(seen.sum(axis=1, keepdims=True), 1)
    sizes = np.abs(deviations)
    for _ in range(2):  # The second pass is free of the outliers.
        sizes = np.minimum(sizes * count / (sizes.sum(axis=1, keepdims=True) + 1e-300), 5)
    bins = bins_of(batch.slots, rhythm) + 2 * N_BINS * np.arange(len(seen))[:, None, None]
    sums, counts = (
        sum(np.bincount(bins[..., k].ravel(), x.ravel(), 2 * N_BINS * len(seen)) for k in (0, 1))
        for x in (sizes, seen)
    )
    belief = K("PROF", 20) * max(rhythm.pace, 1) / batch.activity.repeat(2 * N_BINS)
    profile = (sums + belief) / (counts + belief)
    mean = (effects * seen).sum(axis=1, keepdims=True) / count
    spread = np.sqrt(((effects - mean) ** 2 * seen).sum(axis=1, keepdims=True) / count) + 1e-9
    left = (sizes / (profile[bins[..., 0]] * profile[bins[..., 1]]) - 1) * seen
    rate = (left * ((effects - mean) / spread).clip(-2, 2)).sum(axis=1, keepdims=True) / (count + 5 * belief[:: 2 * N_BINS, None])
    return profile.reshape(len(seen), -1), np.hstack([mean, spread, K("TILT", 1) * rate])
