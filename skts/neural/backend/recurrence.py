"""The forward and backward pass of the Keras layers, written so that XLA runs them faster.

Each time step is one matrix product, ``[input, 1, output] @ weights``, followed by the cell's
gates. Automatic differentiation of such a loop stores every intermediate value and sums a gradient
of the weights at each step. The backward pass here stores only the products, and gets the gradient
of the weights from one large product at the end.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

import keras
import tensorflow as tf
from tensorflow import Tensor

from skts.neural.settings import Architecture

Carried = TypeVar("Carried")
Activation = Callable[[Tensor], Tensor]
Gates = Callable[[Tensor, list[Tensor]], list[Tensor]]
"""From a step's product and the states before it, the states after it; the output is first."""


def _lstm(activation: Activation, product: Tensor, states: list[Tensor]) -> list[Tensor]:
    input_gate, forget_gate, candidate, output_gate = tf.split(product, 4, axis=1)
    cell = tf.sigmoid(forget_gate) * states[1] + tf.sigmoid(input_gate) * activation(candidate)
    return [tf.sigmoid(output_gate) * activation(cell), cell]


def _gru(activation: Activation, product: Tensor, states: list[Tensor]) -> list[Tensor]:
    update_gate, reset_gate, from_input, from_state = tf.split(product, 4, axis=1)
    update_gate = tf.sigmoid(update_gate)
    candidate = activation(from_input + tf.sigmoid(reset_gate) * from_state)
    return [update_gate * states[0] + (1 - update_gate) * candidate]


def _simple(activation: Activation, product: Tensor, states: list[Tensor]) -> list[Tensor]:
    return [activation(product)]


_GATES = {"LSTM": _lstm, "GRU": _gru, "SimpleRNN": _simple}


def forward(
    architecture: Architecture,
    weights: Sequence[Tensor],
    table: Tensor,
    state: Tensor,
    seed: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The output and the next state of each row. With a ``seed``, dropout is applied."""
    gates = partial(_GATES[architecture.cell], keras.activations.get(architecture.activation))
    columns = tf.transpose(tf.pad(table, [[0, 0], [0, 1]]))
    features = tf.transpose(tf.gather(columns, architecture.padded_steps), [0, 2, 1])
    if architecture.stateful:
        before = tf.split(state, architecture.state_sizes, axis=1)
    else:
        before = [tf.zeros([table.shape[0], size]) for size in architecture.state_sizes]
    remaining = iter(weights)
    after: list[Tensor] = []
    for depth in range(len(architecture.units)):
        outputs = []
        for backwards in [False, True][: 1 + architecture.bidirectional]:
            joined = _join(architecture.cell, *islice(remaining, 3))
            start = before[len(after) : len(after) + architecture.states_per_cell]
            sequence, end = _scan(gates, joined, features[::-1] if backwards else features, start)
            after += end
            if depth == len(architecture.units) - 1:
                outputs.append(end[0])
            else:
                outputs.append(sequence[::-1] if backwards else sequence)
        features = tf.concat(outputs, axis=-1)
        if seed is not None and architecture.dropout:
            key = tf.random.experimental.stateless_fold_in(seed, depth)
            features = tf.nn.experimental.stateless_dropout(features, architecture.dropout, key)
    predictions = _head(architecture, list(remaining), features, table)
    return predictions, tf.concat(after, axis=1) if architecture.stateful else state


def _head(
    architecture: Architecture, weights: list[Tensor], summary: Tensor, table: Tensor
) -> Tensor:
    """The output layer: from ``summary``, the recurrent layers' last output, to all the outputs."""
    if not architecture.step_covariates:
        return summary @ weights[0] + weights[1]
    # All the forecast steps share one hidden layer, so they all teach it a covariate's effect.
    # The axes are r: row, s: forecast step, c: covariate, u and h: units, v: value of an output.
    hidden_kernel, hidden_bias, kernel, bias = weights
    size = summary.shape[1]
    covariates = tf.gather(table, architecture.step_covariates, axis=1)
    hidden = tf.nn.relu(
        (summary @ hidden_kernel[:size])[:, None]
        + tf.einsum("rsc,ch->rsh", covariates, hidden_kernel[size:])
        + hidden_bias
    )
    outputs = tf.einsum("ru,suv->rsv", summary, kernel[:, :size]) + bias
    outputs += tf.einsum("rsh,shv->rsv", hidden, kernel[:, size:])
    return tf.reshape(outputs, [table.shape[0], -1])


def _join(cell: str, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    """A layer's weights as one matrix, with rows for the input, the constant and the output."""
    if cell != "GRU":
        return tf.concat([kernel, bias[None], recurrent], axis=0)
    # The reset gate scales only the recurrent half of the candidate, so the halves stay apart.
    units = recurrent.shape[0]

    def of_state(rows: Tensor) -> Tensor:
        return tf.concat([rows[:, :-units], tf.zeros_like(rows[:, :units]), rows[:, -units:]], 1)

    of_input = partial(tf.pad, paddings=[[0, 0], [0, units]])
    return tf.concat(
        [of_input(kernel), of_input(bias[:1]) + of_state(bias[1:]), of_state(recurrent)], 0
    )


def _scan(
    gates: Gates, weights: Tensor, inputs: Tensor, start: list[Tensor]
) -> tuple[Tensor, list[Tensor]]:
    """Run a cell over time-major ``inputs``. Returns its outputs and its last states.

    No gradient flows into ``start``: as in Keras, it is cut between rows.
    """
    n_steps, n_rows, n_inputs = inputs.shape

    @tf.custom_gradient
    def run(weights: Tensor, inputs: Tensor) -> tuple[list[Tensor], Callable]:
        def step(time: Tensor, states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            step_inputs = tf.concat([inputs[time], tf.ones([n_rows, 1]), states[0]], axis=1)
            product = step_inputs @ weights
            following = gates(product, states)
            return [following[0], step_inputs, product, *states], following

        saved, end = loop(step, n_steps, n_steps, start, 3 + len(start))
        outputs, step_inputs, products, *states = saved

        def gradient(d_outputs: Tensor, *d_end: Tensor) -> tuple[Tensor, Tensor]:
            recurrent = tf.transpose(weights[n_inputs + 1 :])

            def step_back(
                done: Tensor, d_states: list[Tensor]
            ) -> tuple[list[Tensor], list[Tensor]]:
                time = n_steps - 1 - done
                sources = [products[time], [state[time] for state in states]]
                with tf.GradientTape() as tape:
                    tape.watch(sources)
                    following = gates(*sources)
                d_following = [d_states[0] + d_outputs[time], *d_states[1:]]
                d_product, d_states = tape.gradient(following, sources, d_following, "zero")
                return [d_product], [d_states[0] + d_product @ recurrent, *d_states[1:]]

            (d_products,), _ = loop(step_back, n_steps, n_steps, list(d_end), 1)
            d_products = tf.reshape(d_products, [n_steps * n_rows, -1])
            input_rows = tf.reshape(step_inputs[::-1], [n_steps * n_rows, -1])
            d_inputs = tf.matmul(d_products, weights[:n_inputs], transpose_b=True)
            d_weights = tf.matmul(input_rows, d_products, transpose_a=True)
            return d_weights, tf.reshape(d_inputs, inputs.shape)[::-1]

        return [outputs, *end], gradient

    outputs, *end = run(weights, inputs)
    return outputs, end


def loop(
    step: Callable[[Tensor, Carried], tuple[list[Tensor], Carried]],
    count: Tensor | int,
    size: int,
    carried: Carried,
    n_results: int,
) -> tuple[list[Tensor], Carried]:
    """Call ``results, carried = step(index, carried)`` ``count`` times.

    Returns each of the results, stacked and padded to ``size``, and what was carried last.
    """

    def body(
        index: Tensor, stacks: list[tf.TensorArray], carried: Carried
    ) -> tuple[Tensor, list[tf.TensorArray], Carried]:
        results, carried = step(index, carried)
        return index + 1, [s.write(index, result) for s, result in zip(stacks, results)], carried

    stacks = [tf.TensorArray(tf.float32, size) for _ in range(n_results)]
    _, stacks, carried = tf.while_loop(lambda index, *_: index < count, body, (0, stacks, carried))
    return [stack.stack() for stack in stacks], carried
