"""Weights for a combination, from its members' errors out of sample."""

import numpy as np

_ROUNDS = 60
_PRIOR_ORIGINS = 3.0
"""The prior weights count as much as this many independent forecasts."""


def weigh(errors: np.ndarray, prior: np.ndarray, n_independent: float) -> np.ndarray:
    """Weights near those with the least absolute error; ``errors`` has a row for each member.

    The search moves a shrinking share of the weight to whichever member helps most (Frank and
    Wolfe, 1956). Few forecasts favour a member by luck, so the result is drawn towards ``prior``.
    """
    errors = errors[:, ~np.isnan(errors).any(axis=0)]
    sound = np.isfinite(errors).all(axis=1)
    if not errors.size or not sound.any():
        return prior / prior.sum()
    errors, prior = errors[sound], prior[sound] / prior[sound].sum()
    best, combined = prior.copy(), prior @ errors
    for number in range(_ROUNDS):
        share = 2 / (number + 3)
        trials = (1 - share) * combined + share * errors
        losses = np.abs(trials).sum(axis=1)
        if losses.min() < np.abs(combined).sum():
            best, combined = (1 - share) * best, trials[losses.argmin()]
            best[losses.argmin()] += share
    # Luck cannot explain errors that are many times those of the best blend.
    excess = np.abs(errors).sum(axis=1) / max(np.abs(combined).sum(), 1e-300)
    prior = prior / np.clip(excess / 1.5, 1, 1e10) ** 4
    trust, weights = n_independent / (n_independent + _PRIOR_ORIGINS), np.zeros(len(sound))
    weights[sound] = trust * best + (1 - trust) * prior / prior.sum()
    return weights
