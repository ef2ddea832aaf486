import datetime as dt
import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skts import NaiveForecaster
from skts.clock.rows import read_rows, read_target, to_pandas, without_empty_rows
from skts.history import History, Needs

DAYS = pd.date_range("2020-01-01", periods=8)


@pytest.mark.parametrize("caption", ["Rain at the harbour 2015-2020", "Total", "Made at 10:00Z"])
@pytest.mark.parametrize("row", [0, 3, 8])
@pytest.mark.parametrize(
    "cells", [DAYS.astype(str), DAYS.tz_localize("CET").astype(str), DAYS.tz_localize("CET")]
)
def test_a_caption_among_the_times_is_shown(caption, row, cells):
    cells = [*cells[:row], caption, *cells[row:]]
    for X in pd.DataFrame({"day": cells}), pd.Index(cells):
        with pytest.raises(ValueError, match=f"'{caption}' in row {row} as a time"):
            NaiveForecaster().fit(X, np.arange(9.0))


def test_zoned_and_naive_text_do_not_mix():
    with pytest.raises(ValueError, match="Some times have a zone"):
        read_rows(["2020-01-01 00:00+01:00", "2020-01-02 00:00"])


def test_text_with_one_date_is_not_times():
    assert read_rows(pd.DataFrame({"note": ["a", "b", "2020-01-01", "c", "d"]})).times is None


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["900.5", "1,200.0"], [900.5, 1200]),
        (["1,200", "1,200,000"], [1200, 1200000]),
        (["1,20,000", "5"], [120000, 5]),
        (["12,5", "-1,200"], [12.5, -1.2]),
        (["12,5", "1.200,5"], [12.5, 1200.5]),
        (["1 200", "3"], [1200, 3]),
        (["1 200,5", "3,5"], [1200.5, 3.5]),
        (["1'200.5", "3"], [1200.5, 3]),
    ],
)
def test_formatted_numbers_get_the_options_that_read_them(cells, numbers):
    with pytest.raises(ValueError, match="formatted numbers") as error:
        read_target(pd.Series(cells))
    assert "na_values" not in str(error.value)
    options = eval(f"dict({str(error.value).split('file with ')[1][:-1]})")
    file = io.StringIO("\n".join(cells))
    assert pd.read_csv(file, sep=";", header=None, **options)[0].tolist() == numbers


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,200", "3"], "thousands=',' or with decimal=','"),
        (["1,200.5", "-", "3"], r"'-' in row 1.*na_values=\['-'\].*thousands=','"),
        (["3", "$12"], r"'\$12' in row 1\. Correct it; remove units"),
    ],
)
def test_other_text_among_numbers(cells, message):
    with pytest.raises(ValueError, match=message):
        read_target(cells)


def test_a_polars_enum_keeps_its_order():
    levels = ["low", "middle", "high"]
    column = to_pandas(pl.Series(["high", None, "low"], dtype=pl.Enum(levels)))
    assert column.cat.categories.tolist() == levels and column.cat.ordered
    assert column.cat.codes.tolist() == [2, -1, 0]


def test_empty_rows_are_dropped_wherever_the_times_are():
    text = ["2020-01-01", None, "2020-01-02", " ", "2020-01-03"]
    y = [1.0, np.nan, np.nan, np.nan, 3.0]
    times = pd.to_datetime(text, errors="coerce")
    dates = [None if pd.isna(time) else dt.date(2020, 1, time.day) for time in times]
    for given in [
        (text, y),
        (times, np.array(y)),
        (None, pd.Series(y, times)),
        (pd.DataFrame({"day": text, "x": y}), pd.Series(y)),
        (pd.DataFrame({"x": y}, times), y),
        (pl.DataFrame({"day": dates}), pl.Series(y)),
    ]:
        X, values, weights = without_empty_rows(*given, np.arange(5))
        assert read_rows(X, values).times.tolist() == DAYS[:3].tolist()
        np.testing.assert_array_equal(read_target(values)[0], [1, np.nan, 3])
        assert weights.tolist() == [0, 2, 4]


def test_a_value_without_a_time_is_kept_and_refused():
    X, y = ["2020-01-01", None, "2020-01-02"], [np.nan, 2.0, 3.0]
    assert without_empty_rows(X, y) == (X, y)
    with pytest.raises(ValueError, match="row 1 is missing"):
        read_rows(X, y)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("ragged", [False, True])
def test_a_large_sorted_frame_is_read_as_a_shuffled_one_is(dtype, ragged):
    rng = np.random.default_rng(0)
    cells = [["a", "b"], range(10), pd.date_range("2020", periods=70)]
    frame = pd.MultiIndex.from_product(cells, names=["shop", "item", "day"]).to_frame(index=False)
    frame = frame.assign(price=rng.random(len(frame)), y=rng.random(len(frame)))
    frame = frame.astype({"shop": dtype})[3 * ragged :]
    needs = Needs(covariates=True, series_id=["shop", "item"])

    def read(rows):
        return History.of_rows(SimpleNamespace(), rows.drop(columns="y"), rows["y"], needs)[1]

    expected = read(frame.sample(frac=1, random_state=0))
    for rows in frame, frame[::-1], frame.sort_values(["shop", "item", "y"]):
        data = read(rows)
        assert data.ids.equals(expected.ids)
        for part in "y", "X", "bounds", "starts":
            np.testing.assert_array_equal(getattr(data, part), getattr(expected, part))
        assert not np.shares_memory(data.y, rows["y"]) and not np.shares_memory(
            data.X, rows["price"]
        )
    with pytest.raises(ValueError, match="is repeated in series"):
        read(frame.assign(day=frame["day"].clip(upper=pd.Timestamp("2020-03-09"))))
    with pytest.raises(ValueError, match="series id of row 1200 is missing"):
        read(frame.assign(shop=frame["shop"].mask(np.arange(len(frame)) == 1200)))
