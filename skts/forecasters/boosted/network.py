"""A small network that weighs the terms of a forecast, and gives its quantiles.

Two hidden layers read a row's features. Their outputs are

- a weight for each term: the median is the weighted sum of the terms, plus a constant;
- for sparse demand, the same again for the mean;
- the logarithm of each gap between neighbouring quantiles, which therefore never cross.

All outputs start at 0, which is the baseline with normal errors, and weight decay pulls them back
there, so little data gives a plain statistical forecast. The loss is the pinball loss of the
quantiles plus the squared error of the mean, minimised by AdamW (Loshchilov and Hutter, 2019).
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skts.compiled.dense import dense
from skts.forecasters.boosted.table import Table

LEVELS = np.array([0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98])
MEDIAN = len(LEVELS) // 2
BATCH = 256
_RATE, _DECAY, _DROPOUT = 4e-3, 0.5, 0.2
_LARGEST_TERM = 20.0

NORMAL = ndtri(LEVELS) * np.sqrt(np.pi / 2)
"""The quantiles of normal errors whose mean size is 1."""
_GAPS = np.diff(NORMAL)
_BELOW = np.arange(len(_GAPS))[:, None] < np.arange(len(LEVELS))
_GAPS_TO_QUANTILES = (_GAPS[:, None] * (1.0 * _BELOW - _BELOW[:, [MEDIAN]])).astype(np.float32)


class GatedNetwork(NamedTuple):
    """The weights, and the scaling of the inputs and terms."""

    weights: np.ndarray
    widths: tuple[int, ...]
    centre: np.ndarray
    scale: np.ndarray
    term_scale: np.ndarray
    limits: np.ndarray
    """The lowest and highest value of each input in training. Beyond them, it was not tested."""


def untrained(table: Table, hidden: tuple[int, ...], rng: np.random.Generator) -> GatedNetwork:
    """A network that forecasts the baseline."""
    inputs, terms = _inputs(table), table.terms.clip(-_LARGEST_TERM, _LARGEST_TERM)
    with_mean = int(table.sparsity.any())
    widths = (inputs.shape[1], *hidden, (1 + with_mean) * (terms.shape[1] + 1) + len(_GAPS))
    weights = np.zeros(sum((a + 1) * b for a, b in pairwise(widths)), np.float32)
    for matrix, _ in _layers(weights, widths)[:-1]:
        matrix[:] = rng.normal(size=matrix.shape) / np.sqrt(len(matrix))
    term_scale = 0.1 / np.maximum(np.sqrt((terms**2).mean(axis=0)), 1)
    centre, scale = inputs.mean(axis=0), inputs.std(axis=0) + 0.1
    return GatedNetwork(weights, widths, centre, scale, term_scale, np.stack([centre, centre]))


def predict(networks: list[GatedNetwork], table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Their average quantiles at ``LEVELS`` and mean of each row, in units from its baseline."""
    inputs, results = _inputs(table), []
    for network in networks:
        *hidden, last = _layers(network.weights, network.widths)
        values, terms = _scaled(network, inputs, table)
        for layer in hidden:
            values = dense(values, *layer, 0.0)
        results.append(_heads(dense(values, *last, -np.inf), terms, table.spread)[:2])
    quantiles, mean = (np.mean(parts, axis=0) for parts in zip(*results))
    return quantiles, mean


def train(
    network: GatedNetwork, table: Table, n_batches: int, rng: np.random.Generator
) -> GatedNetwork:
    """A copy of the network after some steps of gradient descent."""
    inputs = _inputs(table)
    limits = np.stack([inputs.min(axis=0), inputs.max(axis=0)])
    network = network._replace(
        limits=limits.clip(*(network.centre + np.outer([-6, 6], network.scale))).astype(np.float32)
    )
    inputs, terms = _scaled(network, inputs, table)
    columns = table.target, table.weight, table.spread, table.sparsity
    target, weight, spread, sparsity = (column.astype(np.float32) for column in columns)
    weight /= weight.mean()
    weights = network.weights.copy()
    gradient, momentum, squares = np.zeros((3, len(weights)), np.float32)
    layers, slopes = _layers(weights, network.widths), _layers(gradient, network.widths)
    epochs = [rng.permutation(len(target)) for _ in range(n_batches * BATCH // len(target) + 1)]
    order = np.concatenate(epochs)
    # Drawing a dropout mask costs as much as a step, so each is a slice of one long mask.
    kept = (rng.random((8 * BATCH, inputs.shape[1])) > _DROPOUT) / np.float32(1 - _DROPOUT)
    for step, shift in enumerate(rng.integers(7 * BATCH, size=n_batches)):
        rows = order[step * BATCH : (step + 1) * BATCH]
        outputs = _forward(layers, inputs[rows] * kept[shift : shift + BATCH])
        errors = _loss_gradient(
            outputs.pop(), terms[rows], spread[rows], target[rows], sparsity[rows]
        )
        errors *= weight[rows, None]
        for layer in reversed(range(len(layers))):
            np.matmul(outputs[layer].T, errors, out=slopes[layer][0])
            errors.sum(axis=0, out=slopes[layer][1])
            if layer:
                errors = (errors @ layers[layer][0].T) * (outputs[layer] > 0)
        gradient += 1e-12  # Or an idle unit's averages decay to subnormal numbers, which are slow.
        momentum += 0.1 * (gradient - momentum)
        squares += 0.01 * (gradient**2 - squares)
        rate = _RATE * min((step + 1) / 30, 1) * (1 - step / n_batches)
        weights *= 1 - rate * _DECAY
        weights -= rate * (1 - 0.99 ** (step + 1)) ** 0.5 * momentum / (np.sqrt(squares) + 1e-4)
    return network._replace(weights=weights)


def _inputs(table: Table) -> np.ndarray:
    squashed = np.copysign(np.log(1 + np.abs(table.terms)), table.terms)
    return np.hstack([squashed, table.traits, table.indicators])


def _scaled(
    network: GatedNetwork, inputs: np.ndarray, table: Table
) -> tuple[np.ndarray, np.ndarray]:
    """The scaled inputs, and the terms with a constant."""
    inputs = np.minimum(np.maximum(inputs, network.limits[0]), network.limits[1])  # clip is slower.
    inputs -= network.centre
    inputs /= network.scale
    terms = table.terms.clip(-_LARGEST_TERM, _LARGEST_TERM) * network.term_scale
    return inputs, np.hstack([terms, np.ones((len(terms), 1), np.float32)])


def _layers(weights: np.ndarray, widths: tuple[int, ...]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each layer's matrix and bias, as views of one vector."""
    layers, start = [], 0
    for n_inputs, n_outputs in pairwise(widths):
        block = weights[start : start + (n_inputs + 1) * n_outputs].reshape(-1, n_outputs)
        layers.append((block[:-1], block[-1]))
        start += block.size
    return layers


def _forward(layers: list[tuple[np.ndarray, np.ndarray]], inputs: np.ndarray) -> list[np.ndarray]:
    """The inputs, and the output of each layer."""
    outputs = [inputs]
    for number, (matrix, bias) in enumerate(layers, 1):
        output = outputs[-1] @ matrix
        output += bias
        outputs.append(np.maximum(output, 0, out=output) if number < len(layers) else output)
    return outputs


def _heads(
    output: np.ndarray, terms: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The quantiles, the mean, and the factor by which each gap is stretched."""
    gates = output[:, : -len(_GAPS)].reshape(len(terms), -1, terms.shape[1])
    centres = np.einsum("ijk,ik->ij", gates, terms)
    stretch = np.exp(np.minimum(output[:, -len(_GAPS) :], 3)) * spread[:, None]
    return centres[:, :1] + stretch @ _GAPS_TO_QUANTILES, centres[:, 1:].sum(axis=1), stretch


def _loss_gradient(
    output: np.ndarray,
    terms: np.ndarray,
    spread: np.ndarray,
    target: np.ndarray,
    sparsity: np.ndarray,
) -> np.ndarray:
    """The derivative of each row's loss by the network's outputs."""
    quantiles, mean, stretch = _heads(output, terms, spread)
    by_quantile: np.ndarray = (quantiles > target[:, None]) - LEVELS.astype(np.float32)
    parts = [by_quantile.sum(axis=1, keepdims=True) * terms]
    if output.shape[1] > terms.shape[1] + len(_GAPS):
        parts.append((sparsity * (mean - target))[:, None] * terms)
    return np.hstack([*parts, (by_quantile @ _GAPS_TO_QUANTILES.T) * stretch])
