"""From a forecast of every series, the *base* forecasts, to forecasts that add up.

Least squares (Wickramasuriya, Athanasopoulos and Hyndman, 2019) moves the base forecasts ``x`` to

    x - W C' (C W C')^-1 C x,

where ``C x`` is each total less the sum of its members, and ``W = diag(d) + F F'`` is the
covariance of the errors. ``C diag(d) C'`` is sparse, and Woodbury's identity adds ``F``, so no
dense matrix has a row and a column for each series.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import splu

from skts.arrays import groups
from skts.compose.hierarchy.covariance import ErrorSummary
from skts.compose.hierarchy.structure import Structure

METHODS = ("bottom_up", "top_down", "ols", "wls", "mint")


class Reconciler:
    """Reconciles the base forecasts of the ``used`` series. Other bottom series count as 0."""

    def __init__(
        self, method: str, structure: Structure, errors: ErrorSummary, used: np.ndarray
    ) -> None:
        bottom = structure.is_bottom
        self.method, self.bottom = method, np.flatnonzero(used & bottom)
        self.summing = structure.summing_matrix(used[bottom])
        sizes, totals = np.diff(self.summing.indptr), np.flatnonzero(used & ~bottom)
        # Eliminating the small totals first keeps the factors sparse.
        self.totals = totals[np.argsort(sizes[totals], kind="stable")]
        self.levels = sorted(groups(structure.level[self.totals]), key=len, reverse=True)
        self.projects = method not in ("bottom_up", "top_down") and len(totals) > 0
        if self.projects:
            series = np.append(self.totals, self.bottom)
            self._factorise(*errors.take(series).covariance(method, sizes[series]))

    @cached_property
    def members(self) -> sparse.csr_array:
        """The rows of the summing matrix for the totals. Adding up alone never needs them."""
        return self.summing[self.totals]

    def _factorise(self, diagonal: np.ndarray, factor: np.ndarray) -> None:
        """Factorise ``C W C'``, given ``d`` and ``F`` with the totals' rows first."""
        members, n_totals = self.members, len(self.totals)
        self._weights, self._factor = diagonal[n_totals:, None], factor[n_totals:]
        weighted = members @ sparse.diags_array(diagonal[n_totals:]) @ members.T
        matrix = sparse.csc_matrix(weighted + sparse.diags_array(diagonal[:n_totals]))
        self._sparse = splu(matrix, permc_spec="NATURAL", diag_pivot_thresh=0)
        # C F: how far the columns of F are from adding up.
        self._CF = factor[:n_totals] - members @ self._factor
        if factor.shape[1]:
            self._solved_CF = self._sparse.solve(self._CF)
            self._dense = cho_factor(np.eye(factor.shape[1]) + self._CF.T @ self._solved_CF)

    def __call__(self, base: np.ndarray, floor: np.ndarray, ceiling: float = np.inf) -> np.ndarray:
        """Reconcile each column of ``base``, which like ``floor`` has a row for each series.

        Both limits are those of the bottom series.
        """
        bottom, totals, floor = base[self.bottom], base[self.totals], floor[self.bottom]
        if self.projects:
            bottom = self._projected(bottom, totals)
            # Raising a negative value to 0 would raise its totals too, so lower the other members.
            if (low := (bottom < floor).any(axis=0)).any():
                own, floor = bottom[:, low], np.broadcast_to(floor, bottom.shape)[:, low]
                bottom[:, low] = self._disaggregated(own, self.members @ own, floor)
        else:
            bottom = self._disaggregated(bottom, totals, floor)
        return self.summing @ np.minimum(bottom, ceiling)

    def _projected(self, bottom: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """The bottom series' rows of the least-squares formula above."""
        multipliers = self._sparse.solve(totals - self.members @ bottom)
        if self._factor.shape[1]:
            common = cho_solve(self._dense, self._CF.T @ multipliers, check_finite=False)
            multipliers = multipliers - self._solved_CF @ common
            bottom = bottom - self._factor @ common
        return bottom + self._weights * (self.members.T @ multipliers)

    def _disaggregated(
        self, bottom: np.ndarray, totals: np.ndarray, floor: np.ndarray
    ) -> np.ndarray:
        """Scale the bottom series to the totals of each level in turn, the coarsest last.

        For nested levels, this splits the top by the proportions of the forecasts below it.
        """
        bottom = np.maximum(bottom, floor)
        for level in self.levels:
            members, sizes = self.members[level], np.abs(bottom)
            sizes += members.T @ (members @ sizes == 0)  # Members that are all 0 share equally.
            rate = (totals[level] - members @ bottom) / (members @ sizes)
            bottom = np.maximum(bottom + sizes * (members.T @ rate), floor)
        return bottom
