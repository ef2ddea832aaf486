"""Read numbers that came as text, or say which option of ``read_csv`` would have read them."""

import numpy as np
import pandas as pd

# The options of read_csv, and the numbers that need them.
_NUMBER_FORMATS = {
    "thousands=','": r"[-+]?[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d*)?",
    "decimal=','": r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?",
    "thousands='.', decimal=','": r"[-+]?\d{1,3}(?:\.\d{3})*(?:,\d+)?",
    "thousands=' '": r"[-+]?\d{1,3}(?: \d{3})+(?:\.\d*)?",
    "thousands=' ', decimal=','": r"[-+]?\d{1,3}(?: \d{3})*(?:,\d+)?",
    'thousands="\'"': r"[-+]?\d{1,3}(?:'\d{3})+(?:\.\d*)?",
}
_DIGITS, _MONEY = r"[-+]?[\d.,]*\d[\d.,]*", "[$£¥₠-₿]"
_WITH_SYMBOL = rf"[-(]?(?:[A-Z]{{0,2}}{_MONEY}\s?)?{_DIGITS}(?:\s?(?:%|°[CF]?|{_MONEY}))?\)?"
_WITH_UNIT = rf"{_DIGITS}\s?[^\W\d][^\d\s]{{0,4}}|[A-Z]{{3}}\s[-+]?\d+[.,][\d.,]+"
_MOST_SIZES = 20


def are_broken_numbers(levels: pd.Index) -> bool:
    """Whether the distinct cells of a text column are mostly numbers, such as 1,200 or $3.27.

    A few whole numbers with letters, such as 4G and 5G, are categories; so are 1A, 1B and 2C.
    """
    text = levels.astype(str).str.strip()
    numbers = text.str.fullmatch(_WITH_SYMBOL)
    measures = text[text.str.fullmatch(_WITH_UNIT)]
    if measures.str.replace(_DIGITS, "", regex=True).nunique() == 1 and (
        len(measures) > _MOST_SIZES or measures.str.contains(r"\d[.,]\d").any()
    ):
        numbers |= text.isin(measures)
    return 3 * numbers.sum() >= 2 * len(text)


def parse_numbers(cells: np.ndarray, name: str) -> np.ndarray:
    """An array of objects as floats, with NaN for missing values. ``name`` is for the error."""
    cells = np.where(pd.isna(cells), np.nan, cells)
    try:
        return cells.astype(np.float64)
    except ValueError:
        flat = pd.Series(cells.ravel()).dropna().drop_duplicates()
        text = flat[pd.to_numeric(flat, errors="coerce").isna()].astype(str)
        at, fix = _explain_text(text.str.strip())
        raise ValueError(
            f"{name} holds text, first {text[at]!r} in row "
            f"{np.unravel_index(at, cells.shape)[0]}. {fix}"
        ) from None


def _explain_text(text: pd.Series) -> tuple[int, str]:
    """Of the cells that are not plain numbers, the label of the one to show, and the fix."""
    sample = text[:1000]  # Enough to tell the format.
    counts = {fix: sample.str.fullmatch(rule).sum() for fix, rule in _NUMBER_FORMATS.items()}
    fixes = [fix for fix, count in counts.items() if count and count == max(counts.values())]
    ambiguous = fixes[:2] == list(_NUMBER_FORMATS)[:2]  # 1,200 can be read both ways.
    options = f"read the file with {' or with '.join(fixes[: 1 + ambiguous])}"
    # One broken cell keeps a whole column of formatted numbers as text: show that cell.
    broken = text[~text.str.fullmatch(_NUMBER_FORMATS[fixes[0]])] if fixes else text
    if broken.empty:
        return text.index[0], f"These are formatted numbers: {options}."
    if any(character.isdigit() for character in broken.iloc[0]):
        fix = (
            "Correct it; remove units and symbols with str.replace, and convert dates with "
            "pd.to_datetime."
        )
    else:
        fix = f"If that marks a missing value, read the file with na_values=[{broken.iloc[0]!r}]."
    return broken.index[0], f"{fix} For the other cells, {options}." if fixes else fix
