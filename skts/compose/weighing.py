"""Weights for a combination, from its members' errors out of sample."""

import numpy as np

_ROUNDS = 60
_PRIOR_ORIGINS = 3.0
"""The prior weights count as much as this many independent forecasts."""


def weigh(errors: np.ndarray, n_independent: float) -> np.ndarray:
    """Weights near those with the least absolute error; ``errors`` has a row for each member.

    The search moves a shrinking share of the weight to whichever member helps most (Frank and
    Wolfe, 1956). Few forecasts favour a member by luck, so the result is drawn towards equality.
    """
    errors = errors[:, ~np.isnan(errors).any(axis=0)]
    finite = np.isfinite(errors).all(axis=1)
    if not errors.size or not finite.any():
        return np.full(len(errors), 1 / len(errors))
    errors = errors[finite]
    best = np.full(len(errors), 1 / len(errors))
    for number in range(_ROUNDS):
        share = 2 / (number + 3)
        trials = np.vstack([best, (1 - share) * best + share * np.eye(len(best))])
        best = trials[np.abs(trials @ errors).sum(axis=1).argmin()]
    # Lower the prior of a member whose loss is far above the best blend's, which is not bad luck.
    excess = np.abs(errors).sum(axis=1) / max(np.abs(best @ errors).sum(), 1e-300)
    prior = np.clip(excess / 1.5, 1, 1e10) ** -4
    data_share, weights = n_independent / (n_independent + _PRIOR_ORIGINS), np.zeros(len(finite))
    weights[finite] = data_share * best + (1 - data_share) * prior / prior.sum()
    return weights
