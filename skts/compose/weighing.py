"""Weights for a combination, from its members' errors out of sample."""

import numpy as np

_ROUNDS = 60
_PRIOR_ORIGINS = 3.0
"""The prior weights count as much as this many independent forecasts."""


def weigh(
    errors: np.ndarray, prior: np.ndarray, n_independent: float, tilt: np.ndarray | float = 0.0
) -> np.ndarray:
    """Weights near those with the least absolute error; ``errors`` has a row for each member.

    The search moves a shrinking share of the weight to whichever member helps most (Frank and
    Wolfe, 1956). Few forecasts favour a member by luck, so the result is drawn towards ``prior``.
    For errors of a quantile, a ``tilt`` of ``2 * level - 1`` makes the loss the pinball loss.
    """
    known = ~np.isnan(errors).any(axis=0)
    errors, tilt = errors[:, known], np.broadcast_to(tilt, known.shape)[known]

    def loss(errors: np.ndarray) -> np.ndarray:
        return np.abs(errors).sum(axis=-1) + errors @ tilt

    finite = np.isfinite(errors).all(axis=1)
    if not errors.size or not finite.any():
        return prior / prior.sum()
    errors, prior = errors[finite], prior[finite] / prior[finite].sum()
    best, combined = prior.copy(), prior @ errors
    for number in range(_ROUNDS):
        share = 2 / (number + 3)
        trials = (1 - share) * combined + share * errors
        losses = loss(trials)
        if losses.min() < loss(combined):
            best, combined = (1 - share) * best, trials[losses.argmin()]
            best[losses.argmin()] += share
    # Lower the prior of a member whose loss is far above the best blend's, which is not bad luck.
    excess = loss(errors) / max(loss(combined), 1e-300)
    prior = prior / np.clip(excess / 1.5, 1, 1e10) ** 4
    data_share, weights = n_independent / (n_independent + _PRIOR_ORIGINS), np.zeros(len(finite))
    weights[finite] = data_share * best + (1 - data_share) * prior / prior.sum()
    return weights
