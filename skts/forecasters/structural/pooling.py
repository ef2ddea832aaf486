"""Choose the columns and their priors. In a panel, both are learned from a sample of its series.

The panel's mean series is fitted first. Each of its effects becomes one more column for every
series, with a coefficient near 1, so a young or slow series borrows it and another may reject it.
Noise that the series have in common stays in their mean, and so is not taken for an effect.
"""

from dataclasses import replace

import numpy as np

from skts.forecasters.structural.calendar import ColumnGroup
from skts.forecasters.structural.design import MOST_ROWS, Frame, Selection, Terms
from skts.forecasters.structural.noise import STARTS
from skts.forecasters.structural.regression import FitRecipe, Solver, Stack
from skts.forecasters.structural.ridge import Prior, ceilings
from skts.forecasters.structural.scales import Estimates, Scale
from skts.forecasters.structural.traits import Traits

VAST = 3e6
"""The rows beyond which a panel gets only the quickest fit."""
_FEWEST_COLUMNS = 8
_SAMPLED_SERIES, _SAMPLED_CELLS = 12, 8_000_000
_BORROWED = "borrowed"


def learn_scale(
    frame: Frame, traits: Traits, logs: bool, n_rows: int
) -> tuple[Scale, Estimates | None]:
    """The scale for a panel of ``n_rows``, of which ``frame`` is a sample; any estimates made."""
    n_series, longest = len(traits.unit), frame.data.lengths.max()
    timed = Terms.of(frame.latest_groups)
    driven = Terms.of(frame.driven_groups(frame.features[:1], frame.at[:1]))
    seen = np.bincount(frame.at, ~np.isnan(frame.y))[-MOST_ROWS:] > 0
    used = (seen @ np.abs(frame.latest_table) > 0) & (
        ceilings(timed.size, timed.period, longest) > 0
    )
    selection = Selection(
        np.flatnonzero(used), np.zeros((len(used), 0)), np.arange(len(driven.size))
    )
    drift = ColumnGroup("level", np.zeros((0, 1)), 0.003 / frame.rhythm.pace**3, ("drift",))
    own = Terms.of([drift]).joined(timed.take(selection.timed))
    scale = _scale(frame, logs, selection, own.joined(driven))
    if n_series == 1:
        return scale, None

    if (names := own.effect_names()) and seen.any():
        common = Solver(_mean_series(scale, frame, traits), scale.recipe).result().coefficients[0]
        shared = np.zeros((len(used), len(names)))
        for column, name in zip(shared.T, names):
            column[selection.timed] = (common[: len(own.size)] * own.named(name))[1:]
        borrowed = Terms.of(
            ColumnGroup(name, np.zeros((0, 1)), 0.5, (_BORROWED,)) for name in names
        )
        scale = _scale(
            frame, logs, selection._replace(shared=shared), own.joined(borrowed).joined(driven)
        )

    cells = min(longest, MOST_ROWS) * len(scale.terms.size)
    count = min(n_series, _SAMPLED_SERIES, max(_SAMPLED_CELLS // cells, 2))
    _, stack = scale.stack(frame, traits, np.linspace(0, n_series - 1, count).astype(np.intp))
    solver = Solver(stack, scale.recipe._replace(size_updates=3), pool=True)
    estimates, recipe = scale.assess(solver), scale.recipe._replace(prior=solver.recipe.prior)
    recipe = recipe._replace(sigma=np.median(estimates.fit.sigma))
    if count == n_series:
        return replace(scale, recipe=recipe), estimates

    # The sample's mean setting, and some from its smoothest series to its most changeable.
    fit = estimates.fit
    mean = (fit.noise.sum(axis=0) + 3 * recipe.settings[0]) / (count + 3)
    some = np.argsort(fit.habits.systems[:, 0])[np.linspace(0, count - 1, 4).astype(int)]
    recipe = recipe._replace(settings=np.vstack([mean, fit.noise[some]]))
    if n_rows > VAST:
        recipe = recipe._replace(trials=0, size_updates=1, scoring_steps=0, n_origins=6)
    elif n_series > 3 * _SAMPLED_SERIES or n_rows > 1e5:
        recipe = recipe._replace(trials=1, size_updates=1, scoring_steps=1, n_origins=20)
    # The more series there are to borrow from, the fewer columns each keeps of its own.
    known = fit.known.mean(axis=0)
    in_all = n_series * n_rows / np.minimum(frame.data.lengths, MOST_ROWS).sum()
    width = 5 * (20 + known.sum()) / in_all**0.4
    return _narrowed(replace(scale, recipe=recipe), known, max(int(width), _FEWEST_COLUMNS)), None


def _scale(frame: Frame, logs: bool, selection: Selection, terms: Terms) -> Scale:
    borrowed, pooled = terms.label == _BORROWED, np.ones(len(terms.size), bool)
    pooled[1 : 1 + len(selection.timed)] = False
    traits = terms.label != "", terms.group, terms.period, terms.sign, terms.sharp
    prior = Prior(borrowed * 1.0, terms.size, borrowed, pooled, *traits)
    return Scale(
        logs, selection, terms, FitRecipe(prior, frame.rhythm.usual() + STARTS, frame.design.robust)
    )


def _mean_series(scale: Scale, frame: Frame, traits: Traits) -> Stack:
    """The mean of the series at each step, less their own means, since they may come and go."""
    rows = np.flatnonzero(~np.isnan(frame.y) & (frame.at > frame.at.max() - MOST_ROWS))
    owner, values = frame.owner[rows], traits.scaled(frame.y[rows], frame.owner[rows], scale.logs)
    at = frame.at[rows] - frame.at[rows].min()
    counts, mean = np.bincount(at), np.zeros(at.max() + 1)
    for _ in range(4):
        own = np.bincount(owner, values - mean[at]) / np.maximum(np.bincount(owner), 1)
        mean = np.bincount(at, values - own[owner]) / np.maximum(counts, 1)
    examples = np.full(len(mean), rows[0])
    examples[at] = rows
    features = frame.features[examples]
    for k, covariate in enumerate(frame.design.drivers.covariates):
        for j in range(features.shape[2] * (covariate.kind != "category")):
            sums = np.bincount(at, np.nan_to_num(frame.features[rows, k, j]))
            features[:, k, j] = sums / np.maximum(counts, 1)
    columns = frame.columns(scale.selection, examples, features)
    columns[:, 0] = np.arange(len(mean)) - len(mean) / 2
    mean[counts == 0] = np.nan
    return Stack(mean[None], columns[None], frame.slots[examples][None], np.ones(1), frame.rhythm)


def _narrowed(scale: Scale, known: np.ndarray, width: int) -> Scale:
    """The scale with only the needed columns, and those that the sample told most about."""
    timed, shared, driven = scale.selection
    kept = np.isin(scale.terms.label, ["drift", _BORROWED, "slope"])
    kept[np.argsort(kept - known, kind="stable")[:width]] = True
    selection = Selection(
        timed[kept[1 : 1 + len(timed)]], shared, driven[kept[len(kept) - len(driven) :]]
    )
    recipe = scale.recipe._replace(prior=scale.recipe.prior.take(kept))
    return Scale(scale.logs, selection, scale.terms.take(kept), recipe)
