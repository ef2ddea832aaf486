"""Join the parts of several forecasts, and say what a covariate's part is measured from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skts.base.adjustment import Parts, added, total
from skts.distributions.combined import Weight, shares_of
from skts.history import Data


def averaged(weights: Sequence[Weight], members: Sequence[Parts]) -> Parts:
    """The parts of a weighted mean of forecasts. A member abstains by forecasting NaN."""
    shares = shares_of(weights, np.array([total(parts) for parts in members]))
    return added(
        *(
            {name: np.where(share == 0, 0, share * part) for name, part in parts.items()}
            for share, parts in zip(shares, members)
        )
    )


def in_turn(each: Sequence[Parts]) -> Parts:
    """The origins of each forecast after those of the one before. An absent part is 0."""
    names = dict.fromkeys(name for parts in each for name in parts)
    return {
        name: np.concatenate([x[name] if name in x else 0 * x["level"] for x in each])
        for name in names
    }


def usual_values(data: Data) -> np.ndarray:
    """By series and covariate: the mean, or the commonest value of a flag or a category."""
    firsts, usual = data.bounds[:-1], np.empty((len(data.series), data.X.shape[1]))
    for x, name, own in zip(data.X.T, data.layout.names, usual.T):
        low, high, known = np.fmin.reduceat(x, firsts), np.fmax.reduceat(x, firsts), ~np.isnan(x)
        mean = np.add.reduceat(np.where(known, x, 0), firsts) / np.add.reduceat(1 * known, firsts)
        between = (low.repeat(data.lengths) < x) & (x < high.repeat(data.lengths))
        commoner = np.where(high - mean < mean - low, high, low)
        own[:] = np.where(np.logical_or.reduceat(between, firsts), mean, commoner)
        if name in data.layout.categories:
            rows = pd.DataFrame({"series": np.arange(len(own)).repeat(data.lengths), "code": x})
            modes = rows.value_counts().reset_index().drop_duplicates("series")
            own[modes["series"]] = modes["code"]
    return usual
