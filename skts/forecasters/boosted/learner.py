"""Fitting and forecasting: networks correct the baseline, and a regressor corrects the networks.

Everything is fitted twice. The first fit leaves out the end of each series, and its errors there
decide how far to trust each correction and how wide the quantiles must be.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from skts.arrays import chunks
from skts.forecasters.boosted import network
from skts.forecasters.boosted.network import BATCH, LEVELS, MEDIAN, GatedNetwork
from skts.forecasters.boosted.rows import LATE_CHANGE, LATE_ZEROS, LENGTH, ZERO, ZEROS
from skts.forecasters.boosted.table import Design, Table, training_table
from skts.history import Data, Panel, owners

MIN_TARGETS = 24
"""With fewer values to learn from, the baseline is the forecast."""
_PASSES = 15
"""How often, at most, a network sees each value."""
_BLOCK = 2048
"""The rows to predict at once. They should fit in the CPU's cache."""


class Learner(NamedTuple):
    """The fitted corrections, and how to use them."""

    networks: list[GatedNetwork]
    regressor: Any
    network_share: float
    """The share of the networks' correction that is applied."""
    regressor_share: float
    """The share of the regressor's correction that is applied."""
    widening: np.ndarray
    """The factor on each quantile's distance from the median."""
    correlation: float
    """Between the errors at two steps from one origin."""
    mean_factor: float
    """The factor on the means of sparse demand."""
    familiar: float = np.inf
    """The largest size of a series to which the corrections apply in full."""
    surest: float = 0.0
    """The narrowest interval, as a share of that which the recent noise alone would give."""


class Learners(NamedTuple):
    """The learner of all the data, and the one that has not seen its end."""

    final: Learner
    early: Learner


def fit(design: Design, data: Panel, regressor: Any, rng: np.random.Generator) -> Learners:
    """Fit to a sample of the data's origins and steps."""
    n_series = len(data.lengths)
    # The rows and batches grow with the data, up to three times.
    effort = float(np.clip(len(data) / 150_000, 1, min(n_series**0.5, 3)))
    if n_series == 1:
        effort = 0.75  # A fit of one series has to stay quick.
    table = training_table(design, data, int(60_000 * effort), rng)
    n_held = n_held_out(data, design.settings.horizon)
    cuts = data.bounds[owners(data, table.origin) + 1] - n_held
    before, within = table[table.origin + table.step < cuts], table.step < design.settings.horizon
    after = table[(table.origin >= cuts) & within]
    plain = Learner([], None, 0.0, 0.0, np.ones(len(LEVELS)), 0.5, 1.0)
    if before.n_targets < MIN_TARGETS or not len(after) or not table.target.any():
        plain = _calibrated(plain, table[within])
        return Learners(plain, plain)

    def trained(rows: Table, start: GatedNetwork | None, share: float) -> GatedNetwork:
        hidden = (64, 48) if effort < 1.5 else (128, 64)
        n_batches = min(1200 * effort, max(_PASSES * rows.n_targets / BATCH, 20))
        start = start or network.untrained(rows, hidden, rng)
        return network.train(start, rows, int(share * n_batches), rng)

    early = plain._replace(networks=[trained(before, None, 0.7)], surest=0.9)
    correction = _in_units(early._replace(network_share=1.0), after)[0][:, MEDIAN]
    # The final networks will have seen more, so they keep half whatever the result.
    early = early._replace(network_share=(1 + _best_share(after, 0.0, correction)) / 2)
    if regressor is not None:
        booster = _fit_regressor(regressor, early, before, effort, rng)
        median = early.network_share * correction
        boost = _best_share(after, median, booster.predict(_features(after, median)))
        early = early._replace(regressor=booster, regressor_share=max(0.8 * boost, 0.2))
    if design.is_sparse:
        early = early._replace(familiar=2 * float(np.quantile(table.size, 0.95)) or np.inf)
    early = _calibrated(early, after)

    networks = [trained(table, early.networks[0], 0.5), trained(table, None, 1.0)]
    final = early._replace(networks=networks, regressor=None)
    if early.regressor is not None:
        final = final._replace(regressor=_fit_regressor(regressor, final, table, effort, rng))
    # Sparse demand has to add up. Undo the bias in training, and most of its drift out of sample.
    if design.is_sparse and len(data) > len(table):  # Else chance would move a total by percents.
        after = training_table(design, data, len(table), rng, latest=n_held)
    drift = _sum_ratio(early, after) / _sum_ratio(early, before)
    final = final._replace(mean_factor=_sum_ratio(final, table) * drift**0.75)
    return Learners(final, early)


def predict(learner: Learner, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The point forecast of each row, and its quantiles at ``LEVELS``."""
    quantiles, mean = _in_units(learner, table)
    median = quantiles[:, MEDIAN]
    # Rare sales put the mean above every quantile, but not far above the baseline as well.
    mean = mean.clip(quantiles[:, 1], np.maximum(quantiles[:, -1], 1))
    median, mean = table.baseline + table.unit * np.array([median, mean])
    point = median + table.sparsity * (learner.mean_factor * mean - median)
    return point, table.baseline[:, None] + table.unit[:, None] * quantiles


def n_held_out(data: Data, horizon: int) -> int:
    """A fifth of a usual series; less where many series give errors enough."""
    lengths = data.lengths
    length = np.average(lengths, weights=lengths) if len(lengths) < 10 else np.median(lengths)
    enough = max(horizon * (2 + 40 / len(lengths)), 500 / len(lengths))
    return max(int(min(max(horizon, 0.2 * length), enough, 0.35 * length)), 1)


def _in_units(learner: Learner, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The quantiles and the mean of each row, in units from its baseline."""
    if len(table) > _BLOCK:
        blocks = [_in_units(learner, table[rows]) for rows in chunks(len(table), 1, _BLOCK)]
        quantiles, mean = map(np.concatenate, zip(*blocks))
        return quantiles, mean
    plain = np.outer(table.spread, network.NORMAL)
    quantiles, mean, trust = plain, np.zeros(len(table)), _trust(learner, table)
    if learner.networks:
        quantiles, mean = network.predict(learner.networks, table)
    offsets = quantiles - quantiles[:, [MEDIAN]]
    offsets = (offsets + (1 - trust[:, None]) * (plain - offsets)) * learner.widening
    if learner.networks:  # They learn from longer windows, and a few values understate their noise.
        offsets *= np.minimum(1 + (4 / np.expm1(table.traits[:, [LENGTH]])) ** 2, 2.5)
    # Networks learn to narrow intervals while the noise falls, and would go on once it has settled.
    least = learner.surest * _least_noise(table) * 2 * network.NORMAL[-2]
    offsets *= np.clip(least / (np.abs(offsets[:, -2] - offsets[:, 1]) + 1e-30), 1, 4)[:, None]
    median = learner.network_share * quantiles[:, MEDIAN]
    if learner.regressor is not None:
        median = median + learner.regressor_share * learner.regressor.predict(
            _features(table, median)
        )
    quantiles = (trust * median)[:, None] + np.sort(offsets, axis=1)
    return quantiles, trust * learner.network_share * mean


def _least_noise(table: Table) -> np.ndarray:
    """In units. After a season of zeros, only the latest changes show the noise."""
    zeros, late_zeros, late_change = table.traits[:, [ZEROS, LATE_ZEROS, LATE_CHANGE]].T
    resumed = np.clip(2 * zeros - 8 * late_zeros, 0, 1)
    return np.maximum((1 - table.sparsity) * table.noise, resumed * 0.9 * np.exp(late_change))


def _trust(learner: Learner, table: Table) -> np.ndarray:
    """The share of the corrections that each row gets.

    Among slow items, a run without zeros is luck, and the networks learn that it ends. That
    lesson must not be applied to an item that sells many times more.
    """
    known = np.minimum(learner.familiar / (table.size + 1e-30), 1) ** 2
    return known + (1 - known) * np.minimum(table.traits[:, ZEROS] / 0.02, 1)


def _features(table: Table, median: np.ndarray) -> np.ndarray:
    """What the regressor sees: the features, and the forecast that it is to correct."""
    forecasts = np.column_stack([median, median - table.terms[:, ZERO]])
    return np.hstack([table.terms, table.traits, table.numbers, forecasts], dtype=np.float32)


def _fit_regressor(
    regressor: Any, learner: Learner, table: Table, effort: float, rng: np.random.Generator
) -> Any:
    """Fit the regressor to the learner's errors."""
    # One row for each value: trees would learn a repeated one by heart, from its date.
    order = rng.permutation(len(table))
    distinct = np.unique((table.origin + table.step)[order], return_index=True)[1]
    table = table[order[np.sort(distinct)[: int(15_000 * effort)]]]
    median = _in_units(learner, table)[0][:, MEDIAN]
    return clone(regressor).fit(_features(table, median), table.target - median)


def _best_share(table: Table, start: np.ndarray | float, correction: np.ndarray) -> float:
    """The share of a correction that leaves the least error."""
    shares = np.linspace(0, 1, 11)
    return shares[
        (np.abs(table.target - start - shares[:, None] * correction) @ table.weight).argmin()
    ]


def _calibrated(learner: Learner, table: Table) -> Learner:
    """The learner, calibrated by its errors on these rows."""
    n_targets, prior = table.n_targets, 1.12 + 3 / (table.n_targets + 1)
    if not n_targets:
        return learner._replace(widening=np.full(len(LEVELS), prior))
    origin = np.unique(table.origin, return_inverse=True)[1]
    table = table[origin % (len(table) // 10_000 + 1) == 0]
    quantiles, evidence = _in_units(learner, table)[0], n_targets / (n_targets + 20)
    # One period is calmer or wilder than the next, so a modest excess counts half.
    excess = np.log(_widening(table, quantiles) / prior)
    widening = prior * np.exp(evidence * (excess - (excess / 2).clip(-0.25, 0.25)))
    correlation = evidence * _correlation(table, quantiles) + (1 - evidence) * learner.correlation
    return learner._replace(widening=widening, correlation=correlation)


def _sum_ratio(learner: Learner, table: Table) -> float:
    """The sum of the sparse demand in these rows over that of its forecasts."""
    rows = np.flatnonzero(table.sparsity > 0.5)
    if not len(rows):
        return 1.0
    table = table[rows]
    expected, actual = (values.clip(0) for values in (predict(learner, table)[0], table.actual))
    # Few sales, or a few large ones, say little.
    n_sales = actual.sum() ** 2 / (actual @ actual + 1e-300) * table.n_targets / len(table)
    ratio = np.clip(actual.sum() / (expected.sum() + 1e-300), 0.7, 1.4)
    return float(ratio ** (n_sales / (n_sales + 100)))


def _widening(table: Table, quantiles: np.ndarray) -> np.ndarray:
    """The factor for each pair of quantiles that gives the least pinball loss.

    A pair shares its factor, since a bias to one side in one period seldom lasts.
    """
    median, factors = quantiles[:, MEDIAN], np.geomspace(0.5, 4, 43)
    floor = np.where(table.lowest < 0, -np.inf, -table.baseline / table.unit)
    losses = np.empty((len(LEVELS), len(factors)))
    for at, level in enumerate(LEVELS):
        moved = np.maximum(median + np.outer(factors, quantiles[:, at] - median), floor)
        errors = table.target - moved
        losses[at] = np.maximum(level * errors, (level - 1) * errors) @ table.weight
    return factors[(losses + losses[::-1]).argmin(axis=1)]


def _correlation(table: Table, quantiles: np.ndarray) -> float:
    """The mean correlation between two errors from the same origin."""
    width = quantiles[:, -2] - quantiles[:, 1] + 0.1
    errors = ((table.target - quantiles.mean(axis=1)) / width).clip(-1, 1)
    origin = np.unique(table.origin, return_inverse=True)[1]
    counts, squares = np.bincount(origin), errors @ errors
    n_pairs = counts @ (counts - 1)
    products = (np.bincount(origin, errors) ** 2).sum() - squares
    return float(np.clip(products * len(errors) / (n_pairs * squares + 1e-300), 0, 0.95))
