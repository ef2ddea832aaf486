"""One vector autoregression: its estimates, and its forecasts given any known values.

    y[t] = intercept + x[t] @ effects + (y[t - p], ..., y[t - 1]) @ slopes + shocks[t] @ root

It is estimated as a regression of the changes on the last levels and the earlier changes. That is
the same model, and shrinking those coefficients to 0 gives Minnesota's random walk (Doan, Litterman
and Sims, 1984).
"""

from dataclasses import dataclass

import numpy as np

from skts.arrays import forward_fill
from skts.preprocessing.wide import shared_rows

_JITTER = 1e-10
"""A penalty that only keeps constant or repeated columns solvable."""
_ROUNDS, _N_KINDS, _FEWEST_CHANGES = 8, 6, 7
_NORMAL = 1e12
"""So many degrees of freedom make Student's distribution the normal one."""


@dataclass
class Equations:
    """The coefficients, in the units of the data."""

    slopes: np.ndarray
    effects: np.ndarray
    intercept: np.ndarray
    root: np.ndarray
    freedom: np.ndarray | float = _NORMAL
    """The degrees of freedom of each channel's spread. Few values give Student's wide tails."""

    @classmethod
    def fit(cls, y: np.ndarray, X: np.ndarray, lags: int, shrinkage: float | None) -> "Equations":
        """Fit each equation to the rows where its change is known. None chooses the shrinkage."""
        size, filled, response = y.shape[1], _filled(y), np.diff(y[lags - 1 :], axis=0)
        changes = np.diff(filled, axis=0)
        earlier = [changes[lags - 1 - lag : -lag] for lag in range(1, lags)]
        design = np.hstack([filled[lags - 1 : -1], *earlier, X[lags:]])
        means = design.mean(axis=0)
        design -= means
        gram, width = design.T @ design, len(means)
        units = np.sqrt(gram.diagonal() / len(design))
        units[units <= 1e-12 * np.abs(means)] = np.inf  # A constant column is left out.
        usable, reads = shared_rows(y, np.array([0, len(y)]), lags)
        known = usable[lags:] & ~np.isnan(response)
        lag, source = np.divmod(np.arange(width), size)
        is_read = np.isfinite(units) & (reads[:, source] | (lag >= lags))
        # A target with too few changes for an equation, such as a yearly one, is a random walk.
        is_rare = known.sum(axis=0) < (2 + width if shrinkage == 0 else _FEWEST_CHANGES)
        known[:, is_rare] = False
        counts, freedom, order = known.sum(axis=0), np.full(size, _NORMAL), np.arange(size)
        if shrinkage == 0 and known.all():
            intercept, used = response.mean(axis=0), is_read.sum(axis=1)
            response -= intercept
            squares = gram / np.outer(units, units) + _JITTER * np.eye(width)
            coefs = np.linalg.solve(squares, (response.T @ design / units).T) / units[:, None]
            response -= (coefs.T @ design.T).T  # Both are stored by columns.
            products = response.T @ response / counts
        else:
            kinds = np.where(lag < lags, 2 * (source != np.arange(size)[:, None]) + (lag > 0), 4)
            decay = np.where(lag < lags, np.maximum(lag, 1) ** -2.0, 1)
            # The closer a target is to a random walk, the less error its estimates pass on.
            order = np.lexsort((changes.std(axis=0) / units[:size], -counts))
            design, response = design / units, np.where(known, response, np.nan)
            found = _in_turn(design, response, order, is_read, kinds, decay, shrinkage)
            coefs, intercept, used, products = found[0] / units[:, None], *found[1:]
        spare = np.maximum(counts - used - 1, 1)
        wider = np.sqrt(counts / spare)
        if (
            shrinkage != 0
        ):  # Its intervals allow for the error of the estimates. statsmodels' do not.
            freedom, wider = spare, np.sqrt((counts + used + 1) / spare)
        wider[is_rare] = 1
        for rare in np.flatnonzero(is_rare):
            intercept[rare], products[rare, rare], freedom[rare] = _random_walk(y[:, rare])
        by_lag = coefs[: lags * size].reshape(lags, size, size)
        # y[t-1] has its own coefficient and the random walk's 1; a change is two lags' difference.
        slopes = np.diff([-by_lag[0] - np.eye(size), *by_lag[1:], 0 * by_lag[0]], axis=0)
        effects, intercept = coefs[lags * size :], intercept - means @ coefs
        root = _root(products, order) * wider[order, None]
        parts = slopes[::-1].reshape(-1, size), effects, intercept, root, freedom
        return cls(*(part.copy("C") for part in parts))  # As when loaded, so that rounding agrees.

    @property
    def lags(self) -> int:
        """The steps that a forecast reads."""
        return len(self.slopes) // len(self.root)

    def run(self, inputs: np.ndarray, start: np.ndarray | float = 0.0) -> np.ndarray:
        """The recursion, with ``inputs`` of shape (path, step, channel) added at each step."""
        lags = self.lags
        paths = np.empty((len(inputs), lags + inputs.shape[1], inputs.shape[2]))
        paths[:, :lags], paths[:, lags:] = start, inputs
        for step in range(inputs.shape[1]):
            recent = paths[:, step : step + lags].reshape(len(paths), len(self.slopes))
            paths[:, step + lags] += recent @ self.slopes
        return paths[:, lags:]

    def responses(self, steps: int) -> np.ndarray:
        """The effect of each shock, of shape (shock, step, channel)."""
        return self.run(self.root[:, None] * (np.arange(steps) == 0)[:, None])

    def expect(self, values: np.ndarray, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of windows (origin, step, channel) whose NaN are in the same places.

        The first ``lags`` steps start it, and are left out. Later known values, after a hole or in
        a scenario, are met by the least shocks (Waggoner and Zha, 1999). The second result is an
        orthonormal basis of the shocks that they settle, of shape (basis, step, shock).
        """
        start, values = values[:, : self.lags], values[:, self.lags :]
        mean = self.run(self.intercept + X[:, self.lags :] @ self.effects, start)
        steps, channels = np.isfinite(values[0]).nonzero()
        if not len(steps):
            return mean, mean[:0]
        if (is_still := ~self.root.any(axis=0)).any():  # No shock can move it to its known values.
            latest = np.maximum.accumulate(np.isfinite(values[0]) * np.indices(mean.shape[1:])[0])
            offsets = np.nan_to_num(np.take_along_axis(values - mean, latest[None], axis=1))
            mean += self.run(np.diff(offsets * is_still, axis=1, prepend=0))
        delays = (steps[:, None] - np.arange(mean.shape[1]))[..., None]
        effect = self.responses(mean.shape[1]).T[channels[:, None], delays[..., 0]] * (delays >= 0)
        effect, units = effect.reshape(len(steps), -1), np.abs(effect).max(axis=(1, 2))
        units[units == 0] = 1
        left, sizes, basis = np.linalg.svd(effect / units[:, None], full_matrices=False)
        kept = sizes > 1e-9 * sizes[0]
        misses = (values - mean)[:, steps, channels] / units
        shocks = (misses @ left[:, kept] / sizes[kept]) @ basis[kept]
        mean += self.run(shocks.reshape(mean.shape) @ self.root)
        return np.where(np.isnan(values), mean, values), basis[kept].reshape(-1, *mean.shape[1:])

    def deviations(self, settled: np.ndarray) -> np.ndarray:
        """The standard deviation of each step and channel, given the basis from ``expect``."""
        free = (self.responses(settled.shape[1]) ** 2).sum(axis=0).cumsum(axis=0)
        left = free - (self.run(settled @ self.root) ** 2).sum(axis=0)
        return np.sqrt(np.where(left > 1e-12 * free, left, 0))

    def noise(self, settled: np.ndarray, n_paths: int, rng: np.random.Generator) -> np.ndarray:
        """Random paths around the mean."""
        shocks = rng.standard_normal((n_paths, *settled.shape[1:]))
        shocks -= np.tensordot(np.tensordot(shocks, settled, ((1, 2), (1, 2))), settled, 1)
        return self.run(shocks @ self.root)


def lags_by_aic(y: np.ndarray, X: np.ndarray, most: int) -> int:
    """The number of lags, up to ``most``, with the least AIC. A hole repeats the value before it.

    The regressions are nested, so one Cholesky factor holds the residuals' products of them all.
    """
    size, y = y.shape[1], _filled(y)
    table = np.hstack([X[most:], *(y[most - lag : -lag] for lag in range(1, most + 1)), y[most:]])
    table -= table.mean(axis=0)
    table /= np.maximum(np.linalg.norm(table, axis=0), 1e-300)
    factor = np.linalg.cholesky(table.T @ table + _JITTER * np.eye(table.shape[1]))

    def aic(lags: int) -> float:
        unexplained = factor[-size:, X.shape[1] + lags * size :]
        return np.linalg.slogdet(unexplained @ unexplained.T)[1] + 2 * lags * size**2 / len(table)

    return min(range(1, most + 1), key=aic)


def _filled(y: np.ndarray) -> np.ndarray:
    return np.nan_to_num(forward_fill(y, leading=True)) if np.isnan(y).any() else y


def _random_walk(y: np.ndarray) -> tuple[float, float, int]:
    """The drift, the variance of one step and its degrees of freedom, across any holes.

    A lone value shows no change, so its own size stands in, as in the other models.
    """
    steps = np.flatnonzero(~np.isnan(y))
    if len(steps) < 2:
        return 0.0, np.square(y[steps]).sum() or 1.0, 1
    changes, gaps = np.diff(y[steps]), np.diff(steps)
    drift, freedom = changes.sum() / gaps.sum() if len(gaps) > 1 else 0.0, max(len(gaps) - 1, 1)
    variance = np.sum((changes - drift * gaps) ** 2 / gaps) / freedom
    return drift, variance * (1 + (len(gaps) > 1) / len(gaps)), freedom


def _root(products: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A root of a covariance that may be singular. Its rows are what each in ``order`` adds."""
    units = np.sqrt(products.diagonal())
    scaled = (products / np.maximum(np.outer(units, units), 1e-300))[np.ix_(order, order)]
    return np.linalg.cholesky(scaled + 1e-12 * np.eye(len(order)))[order.argsort()].T * units


def _in_turn(
    design: np.ndarray,
    response: np.ndarray,
    order: np.ndarray,
    is_read: np.ndarray,
    kinds: np.ndarray,
    decay: np.ndarray,
    shrinkage: float | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The equations' coefficients, intercepts and effective sizes, and the shocks' covariance.

    Each equation also reads the shocks that the earlier ones found at the same step. Targets that
    move together then share the errors of their estimates, which cancel in their difference.
    """
    (length, width), size = design.shape, len(order)
    table = np.hstack([design, np.zeros((length, size))])
    gram, scales, decay = table.T @ table, np.zeros(size), np.append(decay, np.ones(size))
    coefs, (intercept, used) = np.zeros((width + size, size)), np.zeros((2, size))
    unseen = np.zeros(size)
    for own in order[np.isfinite(response).any(axis=0)[order]]:
        known = ~np.isnan(response[:, own])
        count, holes, read = known.sum(), table[~known], np.append(is_read[own], scales > 0)
        drift, centre = response[known, own].mean(), known @ table / count
        values = np.where(known, response[:, own] - drift, 0)
        squares = (gram - holes.T @ holes - count * np.outer(centre, centre))[np.ix_(read, read)]
        kind = np.append(kinds[own], np.full(size, 5))[read]
        sums = squares, (values @ table)[read], float(values @ values)
        coefs[read, own], shares = _shrunk(*sums, count, kind, decay[read], shrinkage)
        intercept[own], used[own] = drift - centre @ coefs[:, own], shares[kind < 5].sum()
        expected = table[:, width:] @ coefs[width:, own]
        shocks = response[:, own] - intercept[own] - design @ coefs[:width, own]
        # A shock that was not seen is what the others imply, plus noise of the usual size.
        unseen[own] = np.mean((shocks - expected)[known] ** 2) * (1 - count / length)
        shocks = np.where(known, shocks, expected)
        scales[own] = np.sqrt(np.mean(shocks**2))
        table[:, width + own] = shocks / (scales[own] or 1)
        gram[width + own] = gram[:, width + own] = table[:, width + own] @ table
    products = gram[width:, width:] * np.outer(scales, scales) / length + np.diag(unseen)
    return coefs[:width], intercept, used, products


def _shrunk(
    gram: np.ndarray,
    products: np.ndarray,
    total: float,
    count: int,
    kind: np.ndarray,
    decay: np.ndarray,
    shrinkage: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """One equation's coefficients, and how far the data determines each.

    There are six kinds of column: the target's own level and changes, the others' levels and
    changes, covariates and shocks. A column's prior variance is its kind's times its ``decay``.
    With no ``shrinkage`` given, the kinds' variances follow the marginal likelihood (MacKay, 1992).
    Each counts one more coefficient of 0, since unrelated trends often look related.
    """
    if shrinkage == 0:
        return np.linalg.solve(gram + _JITTER * np.eye(len(gram)), products), np.ones(len(gram))
    # From a tight start, the search would miss a lead that several columns share. From a wide one,
    # it would find chance fits among many targets.
    variances = np.full(_N_KINDS, 10 / max(int(np.sum(kind == 2)), 1) ** 2)
    if shrinkage:
        variances = np.array([1, 1, 0.25, 0.25, 1e6, 1]) / shrinkage
    for _ in range(1 if shrinkage else _ROUNDS):
        prior = variances[kind] * decay
        inverse = np.linalg.inv(gram + np.diag(1 / prior))
        coefs, used = inverse @ products, 1 - inverse.diagonal() / prior
        noise = max(total - coefs @ products, 1e-12 * total, 1e-300) / max(count - 1, 1)
        shown = np.bincount(kind, coefs**2 / decay, _N_KINDS) / noise
        variances = (shown / (np.bincount(kind, used, _N_KINDS) + 1)).clip(1e-9, 1e6)
    return coefs, used
