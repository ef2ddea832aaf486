"""What a set of tests returns."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The outcome of some statistical tests.

    Attributes
    ----------
    passed : bool
        Whether the series is stationary, or the residuals are unbiased and uncorrelated.
    verdict : str
        The same in words, with what to do next.
    tests : DataFrame
        One row for each test.

    Examples
    --------
    >>> from skts.diagnostics import stationarity
    >>> stationarity([5.0] * 20).verdict
    'Stationary: the series is constant.'
    """

    passed: bool
    verdict: str
    tests: pd.DataFrame

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.tests.to_string()}"
