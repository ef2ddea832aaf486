"""Outliers and shifts: ``screen`` judges each value, and ``adjustment`` acts on its verdicts."""

from skts.adjust.outliers.adjustment import Outliers, outliers_of, robustly, screen_for

__all__ = ["Outliers", "outliers_of", "robustly", "screen_for"]
