"""Whether one model's errors are smaller than another's by more than chance."""

import numpy as np


def is_significantly_positive(gains: np.ndarray, overlap: int) -> bool:
    """Whether the mean of ``gains``, one for each row, is three standard errors above zero.

    Up to ``overlap`` neighbouring rows share targets, so they are averaged into one observation.
    """
    means = gains[len(gains) % overlap :].reshape(-1, overlap).mean(axis=1)
    return len(means) > 2 and bool(means.mean() > 3 * means.std(ddof=1) / len(means) ** 0.5)
