"""Choose the columns and their priors. In a panel, both are learned from a sample of its series.

The panel's mean series is fitted first. Each of its effects becomes one more column for every
series, with a coefficient near 1, so a young or slow series borrows it and another may reject it.
Noise that the series have in common stays in their mean, and so is not taken for an effect.
"""

from dataclasses import replace

import numpy as np

from skts.forecasters.structural.calendar import Group
from skts.forecasters.structural.design import MOST_ROWS, Frame, Selection, Terms, effect_names
from skts.forecasters.structural.knobs import K
from skts.forecasters.structural.noise import STARTS
from skts.forecasters.structural.regression import Batch, Effort, Prior, ceilings, fit_batch
from skts.forecasters.structural.scales import Estimates, Scale
from skts.forecasters.structural.traits import Traits

_WORK = 1e10
"""The most rows times squared columns of a panel: larger ones keep fewer columns of their own."""
_FEWEST_COLUMNS = 12
_SAMPLED_SERIES, _SAMPLED_CELLS = 24, 8_000_000
_SHARED = "shared"


def learn_scale(
    frame: Frame, traits: Traits, logs: bool, n_rows: int
) -> tuple[Scale, Estimates | None]:
    """The scale for a panel of ``n_rows``, of which ``frame`` is a sample; any estimates made."""
    timetable, n_series = frame.design.timetable, len(traits.unit)
    timed = Terms.of(frame.latest_groups)
    driven = Terms.of(frame.driven_groups(frame.features[:1], frame.at[:1]))
    at = np.flatnonzero(np.bincount(frame.at, ~np.isnan(frame.y))[::-1])[::-1]
    at = frame.at.max() - at[at < MOST_ROWS]
    table, back = frame.table(at if len(at) else frame.at[-1:])
    used = table[back].any(axis=0) & (ceilings(timed.size, timed.period, frame.data.lengths.max()) > 0)
    selection = Selection(np.flatnonzero(used), np.zeros((len(used), 0)), np.arange(len(driven.size)))
    steady = Group("level", np.zeros((0, 1)), K("DRIFT", 0.001) / timetable.pace**K("DRIFTP", 3), ("drift",))
    own = Terms.of([steady]).joined(timed.take(selection.timed))
    scale = _scale(frame, logs, selection, own.joined(driven))
    if n_series == 1:
        return scale, None

    names = effect_names(own)[1:]
    if names:
        batch = _mean_series(scale, frame, traits)
        common = fit_batch(batch, scale.prior, timetable.rhythm, Effort())[0].coefficients[0]
        shared = np.zeros((len(used), len(names)))
        for column, name in zip(shared.T, names):
            column[selection.timed] = (common[: len(own.size)] * own.named(name))[1:]
        selection = selection._replace(shared=shared)
        own = own.joined(Terms.of(Group(name, np.zeros((0, 1)), 0.5, (_SHARED,)) for name in names))
    scale = _scale(frame, logs, selection, own.joined(driven))

    cells = min(frame.data.lengths.max(), MOST_ROWS) * len(scale.terms.size)
    count = min(n_series, _SAMPLED_SERIES, max(_SAMPLED_CELLS // cells, 2))
    _, batch = scale.batch(frame, traits, np.linspace(0, n_series - 1, count).astype(np.intp))
    fit, rows, prior = fit_batch(batch, scale.prior, timetable.rhythm, Effort(), pool=True)
    if count == n_series:
        return replace(scale, prior=prior), scale.assess(batch, fit, rows, timetable.rhythm)

    # Settings from the smoothest series to the most changeable.
    order = np.argsort(timetable.rhythm.systems(fit.noise)[:, 0])
    settings = fit.noise[order[np.linspace(0, count - 1, 4).astype(int)]]
    prior = prior._replace(settings=np.vstack([prior.noise, settings]))
    effort = Effort() if n_rows < 3e5 else Effort(1, 2, 2, 1, 20) if n_rows < 3e6 else Effort(0, 2, 1, 0, 6)
    scale = replace(scale, prior=prior, effort=effort)
    return _narrowed(scale, fit.known.mean(axis=0), int((_WORK / n_rows) ** 0.5)), None


def _scale(frame: Frame, logs: bool, selection: Selection, terms: Terms) -> Scale:
    shared, noise = terms.label == _SHARED, frame.design.timetable.rhythm.usual()
    pooled = np.arange(len(shared)) > len(selection.timed)
    pooled[0] = K("POOLDRIFT", 1)
    prior = Prior(
        shared * 1.0, terms.size, terms.group, terms.period, terms.sign, terms.sharp, pooled, ~shared,
        noise, noise + STARTS, frame.design.robust,
    )  # fmt: skip
    return Scale(logs, selection, terms, prior, Effort())


def _mean_series(scale: Scale, frame: Frame, traits: Traits) -> Batch:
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
    return Batch(mean[None], columns[None], frame.slots[examples][None], np.ones(1))


def _narrowed(scale: Scale, known: np.ndarray, width: int) -> Scale:
    """The scale with only the columns that the sampled series told most about."""
    terms, (timed, shared, driven) = scale.terms, scale.selection
    needed = np.isin(terms.label, ["drift", _SHARED, "slope"])
    kept = needed.copy()
    kept[np.argsort(needed - known, kind="stable")[: max(width, _FEWEST_COLUMNS) - 4]] = True
    selection = Selection(timed[kept[1 : 1 + len(timed)]], shared, driven[kept[len(kept) - len(driven) :]])
    return Scale(scale.logs, selection, terms.take(kept), scale.prior.take(kept), scale.effort)
