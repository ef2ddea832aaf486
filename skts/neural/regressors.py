"""The three public networks, which differ only in their cell."""

from skts.neural.base import RecurrentRegressor

_REFERENCE = """

    Columns named ``<column>_lag_<k>`` form the sequence, oldest first, with one channel for each
    ``<column>``. If ``y`` has a column for each step ahead, ``<column>_step_<k>`` is a covariate of
    step ``k`` alone. Any other column is shown to the network at every time step. An array is one
    channel, oldest first, or has the shape (samples, steps, channels). Inputs and targets are
    scaled inside. Needs the ``keras`` extra.

    Parameters
    ----------
    units : int or tuple of int, default=32
        The size of the recurrent layer, or of each layer in a stack.
    bidirectional : bool, default=False
        Also read each row's lags from newest to oldest.
    stateful : bool, default=False
        Start each row from the state that the row before it left.
    activation : str, default="tanh"
        Any name in ``keras.activations``.
    kernel_initializer : str, default="glorot_uniform"
        Any name in ``keras.initializers``, for the input weights.
    bias_initializer : str, default="zeros"
        Likewise, for the biases of the recurrent layers.
    dropout : float, default=0.0
        The share of each recurrent layer's outputs that is dropped in training.
    linear_path : bool, default=True
        Fit a ridge regression first, and train the network on its residuals. False gives a
        plain network, which cannot follow a trend out of the training range.
    scaling : {{"auto", "window", "standard"}}, default="auto"
        "window" measures each row from the level and spread of its own lags, so that series of
        any size can share a network. "standard" standardises each column. "auto" tries both with
        the linear path, and is "standard" without one.
    lags_per_step : int, optional
        How many neighbouring lags the network reads at each time step. None means as many as
        make at most 12 steps, or 1 without a linear path.
    quantiles : sequence of float, optional
        Levels between 0 and 1 to learn beside the prediction, for ``predict_quantiles``.
    optimizer : str or keras.optimizers.Optimizer, default="adam"
        Any name in ``keras.optimizers``, or an optimizer whose settings each fit copies. A class of
        your own, as for ``loss``, must be registered with Keras and have a ``get_config``.
    learning_rate : float, optional
        The step size. None means that of an optimizer object, or else 0.003.
    clipnorm, clipvalue : float, optional
        Limit the norm of each weight's gradient, or each element of it.
    loss : str, keras.losses.Loss or callable, default="mae"
        "mae" (for medians), "mse" (for means), "huber", "log_cosh" and their Keras classes are
        taken on the scaled target; "mape", "msle" and any other object on ``y`` itself.
    epochs : int, optional
        The most passes over the rows. None means 100, or as many as show the network two million
        rows if that is fewer, with a learning rate that warms up and then falls to zero.
    batch_size : int, optional
        The rows in each gradient step. None means 32, or 128 for more than 4,096 rows.
    max_samples : int or None, default=100_000
        Use a sample of the rows if there are more than this. A stateful network uses them all.
    shuffle : bool, default=True
        Shuffle the training rows in each epoch. A stateful network never does.
    early_stopping : bool, default=True
        Stop when the validation loss no longer falls, and restore the best weights. With no
        validation rows, the training loss is watched.
    patience : int, default=20
        How many epochs to wait for a better loss.
    validation_fraction : float, optional
        The share of the targets, the last in time, to hold out. None means none without early
        stopping. With it, None holds a tenth out from the network but not from the linear path.
    callbacks : list of keras.callbacks.Callback, optional
        Each fit runs shallow copies of them.
    log_dir : str or path, optional
        A folder in which each fit writes a new TensorBoard run.
    random_state : int, RandomState or Generator, optional
        Seeds the weights, the shuffling and dropout.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    history_ : dict of lists
        For each epoch, ``loss``; ``mse``, ``rmse`` and ``mape`` in the units of ``y``; and the
        same with ``val_`` in front if there are validation rows.
    scaling_ : str
        The scaling that was used.
    quantiles_ : ndarray
        The levels of ``predict_quantiles``, in ascending order.
    model_ : keras.Model
        The trained network with its scaling, made of stock layers. Changing it changes no forecast.
    regressor_ : scikeras.wrappers.KerasRegressor
        The scikeras regressor that holds it.
    callbacks_ : list
        The copies of ``callbacks`` that ran.
    state_ : ndarray of shape (state_size,)
        If stateful, the state after the rows given to ``fit``.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of str
        Their names, if they had any.

    Examples
    --------
    >>> import numpy as np
    >>> from skts import {name}
    >>> windows = np.lib.stride_tricks.sliding_window_view(np.arange(50.0), 4)
    >>> model = {name}(epochs=2, random_state=0).fit(windows[:, :3], windows[:, 3])
    >>> model.predict([[97, 98, 99]]).round(2).tolist()
    [100.0]
    """


class KerasLSTMRegressor(RecurrentRegressor):
    """A long short-term memory network, as a regressor on a lag table."""

    _cell = "LSTM"


class KerasGRURegressor(RecurrentRegressor):
    """A network of gated recurrent units, as a regressor on a lag table."""

    _cell = "GRU"


class KerasSimpleRNNRegressor(RecurrentRegressor):
    """A recurrent network without gates, as a regressor on a lag table."""

    _cell = "SimpleRNN"


for _kind in KerasLSTMRegressor, KerasGRURegressor, KerasSimpleRNNRegressor:
    _kind.__doc__ = f"{_kind.__doc__}{_REFERENCE.format(name=_kind.__name__)}"
