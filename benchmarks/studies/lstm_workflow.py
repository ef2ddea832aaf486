"""Difference, lag, split, train, log, save, reload and judge an LSTM on a FRED series.

python -m benchmarks.studies.lstm_workflow PATH [--output FOLDER] [--epochs 200] [--seed 0]

PATH is a CSV as FRED writes them, such as UNRATE.csv. The workflow and its benchmarks are those of
the AnnEconForecast project (github.com/TianyuDu/AnnEconForecast).
"""

import argparse
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skts
from benchmarks.studies.report import print_board
from skts.diagnostics import stationarity
from skts.evaluation import temporal_split
from skts.plotting import plot_training

N_LAGS = 12
REFITTED = "ARIMA(6, 1, 1), refitted each step"


def read_fred(path):
    """The values by date; FRED writes a holiday as a dot, or as nothing."""
    return pd.read_csv(path, index_col=0, parse_dates=True, na_values=".").iloc[:, 0]


def on_lags(regressor):
    steps = skts.Differencer(), StandardScaler(), skts.LagFeaturizer(N_LAGS), regressor
    return skts.PipelineForecaster(make_pipeline(*steps), freq="rows")


def lstm(train, validation, **settings):
    """A stacked LSTM that, fitted to both parts, learns from one and stops early by the other."""
    n_rows = len(train) + len(validation) - 1 - N_LAGS  # The difference and the lags use up some.
    share = len(validation) / n_rows
    settings |= {"loss": "mse", "scaling": "standard", "batch_size": 32}
    network = skts.KerasLSTMRegressor((16, 32), clipnorm=1.0, validation_fraction=share, **settings)
    return on_lags(network)


def save_and_reload(model, folder):
    """Save the forecaster and its Keras model, and check that each comes back the same."""
    import keras

    network = model.regressors_[0]
    (folder / "forecaster.pkl").write_bytes(pickle.dumps(model))
    network.model_.save(folder / "network.keras")
    reloaded = pickle.loads((folder / "forecaster.pkl").read_bytes())
    np.testing.assert_array_equal(reloaded.forecast(12), model.forecast(12))
    lags = np.random.default_rng(0).normal(size=(5, N_LAGS))
    np.testing.assert_allclose(
        keras.saving.load_model(folder / "network.keras")(lags)[:, 0],
        network.predict(pd.DataFrame(lags, columns=model.table_columns_)),
        atol=1e-4,
    )


def judge(models, y, initial):
    """Leaderboards of the test part: one step at a time, and all of it from one origin."""
    arima = skts.ARIMARegressor((6, 1, 1))
    models = models | {
        "ridge on the same lags": on_lags(Ridge()),
        "ARIMA(14, 1, 1)": skts.ARIMARegressor((14, 1, 1)),
        "ARIMA(6, 1, 1)": arima,
    }
    options = {"initial": initial, "metric": "rmse", "freq": "rows", "season_length": 1}
    refitted = skts.compare({REFITTED: arima}, None, y, horizon=1, refit=True, **options)
    one_step = pd.concat([skts.compare(models, None, y, horizon=1, **options), refitted])
    horizon = len(y) - initial
    return {
        "One step ahead": one_step[~one_step.index.duplicated()].sort_values("rmse"),
        f"All {horizon} steps at once": skts.compare(models, None, y, horizon=horizon, **options),
    }


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--output", type=Path, help="for logs and models; by default a new folder")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    y = read_fred(arguments.path).dropna()  # Each trading day is a step.
    folder = arguments.output or Path(tempfile.mkdtemp(prefix="lstm_workflow_"))
    folder.mkdir(parents=True, exist_ok=True)

    train, validation, test = temporal_split(y, ratios=(0.6, 0.2, 0.2))
    print(f"{y.name}: {len(train)} to train, {len(validation)} to validate, {len(test)} to test.")
    for name, values in {"Level": train, "Difference": train.diff()}.items():
        print(f"{name}. {stationarity(values, freq='rows').verdict}")

    settings = {"epochs": arguments.epochs, "random_state": arguments.seed}
    model = lstm(train, validation, linear_path=False, log_dir=folder / "logs", **settings)
    model.fit(None, pd.concat([train, validation]))
    losses = model.regressors_[0].history_["val_loss"]
    print(f"Trained for {len(losses)} epochs, and kept epoch {np.argmin(losses) + 1}.")
    plot_training(model).figure.savefig(folder / "training.png")
    save_and_reload(model, folder)
    print(f"Saved to {folder} and reloaded. To see the run: tensorboard --logdir {folder}/logs\n")

    # compare fits each model anew. With the same seed, the plain LSTM is the one just saved.
    networks = {
        "LSTM": lstm(train, validation, linear_path=False, **settings),
        "LSTM with linear path": lstm(train, validation, **settings),
    }
    boards = judge(networks, y, len(y) - len(test))
    for title, board in boards.items():
        print_board(title, board, ["mse", "rmse", "mape"])
    return boards


if __name__ == "__main__":
    main()
