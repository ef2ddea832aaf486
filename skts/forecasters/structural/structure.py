"""All that a structural model has estimated, and how it is estimated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skts.forecasters.structural.design import MOST_ROWS, Blueprint, Frame
from skts.forecasters.structural.pooling import VAST, learn_scale
from skts.forecasters.structural.scales import Estimates, Scale, joined, take
from skts.forecasters.structural.traits import Traits
from skts.history import Data, Panel

BATCH_ROWS = 500_000


class Parameters(NamedTuple):
    """Each array has a row for each series."""

    traits: Traits
    weights: np.ndarray
    """Of the additive and the multiplicative scale."""
    additive: Estimates
    multiplicative: Estimates

    @classmethod
    def of(cls, traits: Traits, estimates: list[Estimates], design: Blueprint) -> "Parameters":
        """Weigh the scales by their evidence."""
        additive, multiplicative = estimates[0], estimates[-1]
        # A new series borrows its effects, which fit any level only as factors.
        new = 4 * 0.8**additive.fit.habits.n_fitted
        share = expit(multiplicative.evidence - additive.evidence + new)
        # Many equal zeros would have any density at all, so they speak for the additive scale.
        share = 1 if design.drivers.has("elasticity") else share * traits.activity**4
        share = share * (~traits.signed & (additive.fit.centre > 0)) * (len(estimates) > 1)
        return cls(traits, np.column_stack([1 - share, share]), additive, multiplicative)

    @property
    def estimates(self) -> tuple[Estimates, Estimates]:
        """Those of each scale."""
        return self.additive, self.multiplicative


@dataclass
class StructuralFit:
    """The design and the scales, which all series share, and the parameters of each."""

    design: Blueprint
    scales: list[Scale]
    parameters: Parameters
    rows: np.ndarray
    """The row of ``parameters`` for each series' number."""

    @classmethod
    def of(cls, design: Blueprint, data: Panel, holidays: object) -> "StructuralFit":
        """Fit to a panel. What its series share is learned from an even sample of them."""
        stride = min(len(data) // BATCH_ROWS + 1, max(len(data.series) // 8, 1))
        sample = data.only(np.arange(len(data.series)) % stride == 0)
        frame, traits = _read(design, sample, holidays)
        n_rows = np.minimum(data.lengths, MOST_ROWS).sum()
        plain = n_rows > VAST or design.drivers.has("linear")
        additive = traits.signed.all() or (plain and not design.drivers.has("elasticity"))
        logs = [False] if additive else [False, True]
        learned = [learn_scale(frame, traits, each, n_rows) for each in logs]
        scales = [scale for scale, _ in learned]
        if sample is data:
            estimates = [found or scale.estimate(frame, traits) for scale, found in learned]
            parameters = Parameters.of(traits, estimates, design)
        else:
            parameters = _estimate(design, scales, data, holidays)
        rows = np.full(data.series.max() + 1, -1)
        rows[data.series] = np.arange(len(data.series))
        return cls(design, scales, parameters, rows)

    def with_series(self, data: Panel, holidays: object) -> "StructuralFit":
        """A structure that also serves these whole series."""
        rows = np.append(self.rows, np.full(max(data.series.max() + 1 - len(self.rows), 0), -1))
        rows[data.series] = len(self.parameters.weights) + np.arange(len(data.series))
        both = joined([self.parameters, _estimate(self.design, self.scales, data, holidays)])
        kept = rows >= 0  # A series that is fitted again leaves its old row behind.
        parameters, rows[kept] = take(both, rows[kept]), np.arange(kept.sum())
        return replace(self, parameters=parameters, rows=rows)

    def frames(
        self, data: Data, holidays: object, echoes: np.ndarray | None = None
    ) -> Iterator[tuple[Frame, Parameters, slice]]:
        """Batches of series, each with its parameters and its place among those of ``data``."""
        first = 0
        for part in Panel.of(data).batches(BATCH_ROWS):
            some = slice(first, first := first + len(part.series))
            own = take(self.parameters, self.rows[part.series])
            before = None if echoes is None else echoes[some]
            frame = Frame(self.design, part, holidays, own.traits.seen, before)
            frame.close(own.traits.closed)
            yield frame, own, some


def _read(design: Blueprint, data: Panel, holidays: object) -> tuple[Frame, Traits]:
    seen = design.drivers.ranges(data)
    frame = Frame(design, data, holidays, seen, None)
    return frame, Traits.of(frame, seen, frame.close(None))


def _estimate(design: Blueprint, scales: list[Scale], data: Panel, holidays: object) -> Parameters:
    read = (_read(design, part, holidays) for part in data.batches(BATCH_ROWS))
    return joined(
        [
            Parameters.of(traits, [s.estimate(frame, traits) for s in scales], design)
            for frame, traits in read
        ]
    )
