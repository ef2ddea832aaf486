"""The compiled layer of a network."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skts.compiled.dense import dense


def layer(n_rows, n_inputs, n_outputs):
    rng, shapes = np.random.default_rng(0), [(n_rows, n_inputs), (n_inputs, n_outputs), n_outputs]
    return [rng.normal(size=shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize("least", [0.0, -np.inf])
@pytest.mark.parametrize("shape", [(0, 3, 2), (1, 1, 1), (5, 73, 16), (6, 8, 17), (101, 64, 76)])
def test_it_is_a_product_with_a_floor(shape, least):
    inputs, matrix, bias = layer(*shape)
    inputs[2:3, 0] = np.nan
    expected = np.maximum(inputs.astype(float) @ matrix + bias, least)
    assert_allclose(dense(inputs, matrix, bias, least), expected, atol=2e-5)


@pytest.mark.parametrize("rows", [slice(1), slice(3, 8), slice(7, 40), slice(None, None, -3)])
def test_a_row_does_not_depend_on_the_others(rows):
    inputs, *weights = layer(100, 73, 76)
    assert_array_equal(dense(inputs[rows], *weights, 0.0), dense(inputs, *weights, 0.0)[rows])


def test_shapes_that_disagree_are_refused():
    inputs, matrix, bias = layer(10, 5, 4)
    for weights in (matrix[:3], bias), (matrix, bias[:3]):
        with pytest.raises(ValueError, match="shape"):
            dense(inputs, *weights, 0.0)
