"""Outliers and shifts: ``screen`` judges each value, and ``adjustment`` acts on its verdicts."""

from skts.adjust.outliers.adjustment import Outliers, outliers_of, robustly

__all__ = ["Outliers", "outliers_of", "robustly"]
