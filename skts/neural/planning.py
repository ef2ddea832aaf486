"""What is decided before training: the rows, the scaling, the linear path and the layers."""

import numpy as np
from sklearn.base import BaseEstimator

from skts.neural.columns import Columns
from skts.neural.network import Network
from skts.neural.rows import Rows
from skts.neural.selection import fit_scaling
from skts.neural.settings import Architecture, Schedule, UpdateRule, check_share
from skts.validation import MAX_CELLS, check_choice, check_flag, check_int

_VALIDATION_FRACTION = 0.1


def plan(
    model: BaseEstimator, rows: Rows, columns: Columns, sample_shape: tuple[int, ...]
) -> tuple[Network, Rows, Rows]:
    """The untrained network that the parameters of ``model`` ask for, and the rows to train
    and to validate it on."""
    rule = UpdateRule.of(model)
    most = MAX_CELLS if model.max_samples is None else model.max_samples
    check_int("max_samples", most, most=MAX_CELLS)
    # A stateful network carries its state from row to row, so it cannot skip any.
    if not check_flag("stateful", model.stateful):
        rows = rows.known().sample(most)
    training, validation = rows.split(_validation_fraction(model))
    schedule = Schedule.of(model, len(training))

    # By default the linear path is fitted to the validation rows too: it has too few weights to
    # overfit, and the latest rows matter most.
    linear_rows = (rows if schedule.must_beat_linear else training).known()
    check_choice("scaling", model.scaling, ("auto", "window", "standard"))
    scaling = fit_scaling(linear_rows, columns, model.scaling, schedule.linear_path, rule.is_robust)
    features = scaling.window.feature_columns(columns) if scaling.window else columns
    architecture = Architecture.of(model, features, len(scaling.center), rows.y.shape[1])
    weights = np.empty(0, np.float32)
    network = Network(architecture, rule, schedule, scaling, weights, sample_shape)
    return network, training, validation


def _validation_fraction(model: BaseEstimator) -> float:
    if model.validation_fraction is None:
        return _VALIDATION_FRACTION if model.early_stopping else 0
    return check_share("validation_fraction", model.validation_fraction)
