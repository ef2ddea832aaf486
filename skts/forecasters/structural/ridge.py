"""Ridge regressions whose prior sizes follow the evidence (MacKay, "Bayesian Interpolation", 1992).

A *size* is the prior standard deviation of a coefficient, over that of the noise. The first axis
of most arrays is the series.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

_BELIEF = 2
"""The determined coefficients that a prior size is worth."""
_DOUBTED = 0.03
"""The same, against evidence that a whole group is smaller."""
_LARGEST = 1e4
"""The largest size. More would leave the solve too few digits."""
_LEAST_VARIANCE = 1e-18


class Prior(NamedTuple):
    """What is believed of each column before a series is seen. The first is the steady drift."""

    mean: np.ndarray
    size: np.ndarray
    """The likeliest size. If the mean is given as 1, it is the standard deviation itself."""
    borrowed: np.ndarray
    """Whether that is so: the column is an effect of the whole panel."""
    pooled: np.ndarray
    """Whether a panel learns the column's mean."""
    alone: np.ndarray
    """Whether it has a size of its own."""
    group: np.ndarray
    period: np.ndarray
    sign: np.ndarray
    sharp: np.ndarray

    def take(self, columns: np.ndarray) -> "Prior":
        """The prior of some columns."""
        return Prior(*(field[columns] for field in self))


class Posterior(NamedTuple):
    """Of the coefficients' distance from their prior mean, over their sizes."""

    sizes: np.ndarray
    mean: np.ndarray
    root: np.ndarray
    """``root @ root.T`` is the covariance, over the variance of the noise."""
    doubt: np.ndarray
    """Its diagonal: the share of each coefficient's prior variance that is left."""
    sigma: np.ndarray
    """The standard deviation of the noise, as a column."""

    @classmethod
    def of(
        cls, gram: np.ndarray, sizes: np.ndarray, count: np.ndarray, sigma: float = 0
    ) -> "Posterior":
        """From the products of the whitened columns, whose last one is the target.

        ``sigma`` stands in for the noise of a series that has only a few values.
        """
        root = gram[:, :-1, :-1] * sizes[:, None]
        root *= sizes[..., None]
        np.einsum("sii->si", root)[:] += 1
        for matrix in root:  # Transposed, LAPACK works in place.
            lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
            lapack.dtrtri(matrix.T, lower=True, overwrite_c=True)
        half = (gram[:, -1:, :-1] * sizes[:, None]) @ root
        rest = gram[:, -1, -1] * (1 + 1e-12) - (half**2).sum(axis=(1, 2))
        variance = np.maximum(rest / count, _LEAST_VARIANCE + sigma**2 * 0.5**count)
        mean = (root @ half.swapaxes(1, 2))[..., 0]
        return cls(
            sizes, mean, root, np.einsum("sij,sij->si", root, root), np.sqrt(variance)[:, None]
        )

    def _evidence(self) -> np.ndarray:
        """Each coefficient's square, and the share of it that the data has determined."""
        return np.array([(self.sizes * self.mean / self.sigma) ** 2, 1 - self.doubt])

    def pooled(self, prior: Prior, given: Prior) -> Prior:
        """The prior that these series have in common, drawn towards the ``given`` one."""
        evidence = self._evidence()
        evidence[0] *= np.where(prior.borrowed, self.sigma**2, 1)
        size = _sizes(evidence.sum(axis=1, keepdims=True), given, given.size)[0]
        # The errors of the series are related, so the mean is shrunk however many there are.
        shift = (self.sizes * self.mean).sum(axis=0) / (1 + (1.1 - self.doubt).sum(axis=0))
        return prior._replace(size=size, mean=prior.mean + prior.pooled * shift)

    def resized(self, prior: Prior, leap: bool) -> np.ndarray:
        """MacKay's update, which climbs only slowly from a small size to a large effect.

        So with ``leap``, a column with a size of its own gets the size of its unshrunk estimate, as
        far as its t statistic shows it. The drift always does.
        """
        sizes = _sizes(
            self._evidence(), prior, prior.size / np.where(prior.borrowed, self.sigma, 1)
        )
        doubt = self.doubt.clip(1e-12, 1 - 1e-9)
        unshrunk = np.abs(self.mean) / (1 - doubt) / self.sigma
        # The smaller an effect is expected to be, the less likely it is to be large.
        odds = unshrunk**2 * (1 - doubt) / doubt - 6 + 2 * np.log(prior.size.clip(0.03, 1))
        shown = unshrunk * self.sizes * expit(odds)
        sizes = np.maximum(sizes, shown * (leap & prior.alone))
        sizes[:, 0] = np.hypot(prior.size[0], shown[:, 0])
        wrong_sign = (prior.mean + self.sizes * self.mean) * prior.sign < 0
        return np.where(wrong_sign, sizes / 100, sizes)


def _sizes(evidence: np.ndarray, prior: Prior, usual: np.ndarray) -> np.ndarray:
    """The size of each column, from the evidence of its group or else of itself."""
    firsts = np.flatnonzero(np.diff(prior.group, prepend=-1))
    widths = np.diff(firsts, append=len(prior.group))
    squares, known = np.add.reduceat(evidence, firsts, axis=2).repeat(widths, axis=2)
    # The prior has a long tail towards 0, so that noise becomes no season and no holiday.
    # One large effect, as of Christmas, says little of the rest of its group.
    capped = np.minimum(evidence[0], usual**2 * evidence[1])
    shown = np.add.reduceat(capped, firsts, axis=1).repeat(widths, axis=1) + _DOUBTED * usual**2
    shown /= known + _DOUBTED
    squares, known = np.where(prior.alone, evidence, [squares, known])
    return np.sqrt((squares + _BELIEF * shown) / (known + _BELIEF))


def ceilings(size: np.ndarray, period: np.ndarray, span: np.ndarray) -> np.ndarray:
    """The largest sizes. A season fades in as the span nears one cycle, and passes it."""
    cycles = span / np.maximum(period, 1e-9)
    # A few values could not tell it from a bend of the trend, and need more overlap.
    overlap = np.clip((cycles - 0.7 - 6 / span) / 0.22, 0, 100)
    return np.minimum(np.where(period > 0, size * overlap**3, np.inf), _LARGEST)
