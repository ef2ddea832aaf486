"""A network's layer in single precision, where a row's result does not depend on the other rows.

BLAS rounds a row by its place in the matrix, and its threads wait for each other on a busy machine.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from skts.compiled.compilation import compiled
from skts.compiled.lanes import builtin, repeated

_ROWS, _COLUMNS = 6, 16
"""A tile of outputs, whose sums fit in the vector registers."""
_VECTOR = ir.VectorType(ir.FloatType(), _COLUMNS)


def dense(inputs: np.ndarray, matrix: np.ndarray, bias: np.ndarray, least: float) -> np.ndarray:
    """``maximum(inputs @ matrix + bias, least)``."""
    n_rows, n_inputs = inputs.shape
    # Whole tiles, in shapes that agree, since the kernel checks no index.
    weights = np.zeros((n_inputs + 1, len(bias) + -len(bias) % _COLUMNS), np.float32)
    weights[:-1, : len(bias)], weights[-1, : len(bias)] = matrix, bias
    if n_rows < _ROWS:
        inputs = np.resize(inputs, (_ROWS, n_inputs))
    outputs = np.empty((len(inputs), weights.shape[1]), np.float32)
    _tiles(np.ascontiguousarray(inputs, np.float32), weights, np.float32(least), outputs)
    return outputs[:n_rows, : len(bias)]


@compiled
def _tiles(inputs: np.ndarray, weights: np.ndarray, least: float, outputs: np.ndarray) -> None:
    for row in range(0, len(inputs), _ROWS):
        for column in range(0, weights.shape[1], _COLUMNS):
            _tile(inputs, weights, least, outputs, min(row, len(inputs) - _ROWS), column)


@builtin
def _tile(
    typing: Any, inputs: Any, weights: Any, least: Any, outputs: Any, row: Any, column: Any
) -> Any:
    """Write the tile that begins at this row and column. The last row of weights is the bias."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        x, w, y = (context.make_array(inputs)(context, builder, args[at]) for at in (0, 1, 3))
        rows = [builder.add(args[4], args[4].type(k)) for k in range(_ROWS)]

        def cell(array: Any, *index: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, inputs, array, index)

        def vector(array: Any, row: Any) -> Any:
            return builder.bitcast(cell(array, row, args[5]), _VECTOR.as_pointer())

        n_inputs, floor = builder.extract_value(x.shape, 1), repeated(builder, args[2], _VECTOR)
        bias = builder.load(vector(w, n_inputs), align=4)
        sums = [cgutils.alloca_once_value(builder, bias) for _ in rows]
        with cgutils.for_range(builder, n_inputs) as loop:
            weight = builder.load(vector(w, loop.index), align=4)
            for row, total in zip(rows, sums):
                value = repeated(builder, builder.load(cell(x, row, loop.index)), _VECTOR)
                term = builder.fmul(value, weight, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for row, total in zip(rows, map(builder.load, sums)):
            total = builder.select(builder.fcmp_ordered("<", total, floor), floor, total)
            builder.store(total, vector(y, row), align=4)

    return types.none(inputs, weights, least, outputs, row, column), lower
