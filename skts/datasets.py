"""Small real series that need no download."""

import pandas as pd

_UKRAINE_CASES = [
    6545, 8513, 10136, 11490, 11035, 7709, 6113, 4385, 6988, 7986, 9699, 9432, 5038,
    4576, 4158, 5334, 6911, 8997, 5676, 4846, 5011, 4288, 5116, 6409, 7925, 9699,
]  # fmt: skip


def load_co2() -> pd.Series:
    """Load the monthly mean CO2 at Mauna Loa, in ppm, from March 1958 to December 2001.

    The weekly readings are Keeling and Whorf's, as statsmodels ships them. Five months with no
    reading, in 1958 and 1964, are interpolated, so the series has no holes.

    Returns
    -------
    Series

    Examples
    --------
    >>> from skts.datasets import load_co2
    >>> load_co2().shape
    (526,)
    """
    from statsmodels.datasets import co2

    return co2.load_pandas().data["co2"].resample("MS").mean().interpolate()


def load_sunspots() -> pd.Series:
    """Load the yearly sunspot numbers from 1700 to 2008.

    They come from the US National Geophysical Data Center, as statsmodels ships them.

    Returns
    -------
    Series

    Examples
    --------
    >>> from skts.datasets import load_sunspots
    >>> load_sunspots().shape
    (309,)
    """
    from statsmodels.datasets import sunspots

    values = sunspots.load_pandas().data["SUNACTIVITY"].to_numpy()
    index = pd.date_range("1700-01-01", periods=len(values), freq="YS", unit="s")
    return pd.Series(values, index, name="sunspots")


def load_covid_ukraine() -> pd.Series:
    """Load the daily COVID-19 cases in Ukraine from 21 December 2020 to 15 January 2021.

    These are the figures of Turbal et al., CEUR-WS 2853, paper 29.

    Returns
    -------
    Series

    Examples
    --------
    >>> from skts.datasets import load_covid_ukraine
    >>> float(load_covid_ukraine()["2021-01-11"])
    4288.0
    """
    index = pd.date_range("2020-12-21", periods=len(_UKRAINE_CASES), freq="D")
    return pd.Series(_UKRAINE_CASES, index, dtype=float, name="cases")
