"""What an eraser removes from coloured-MNIST latents, and what it keeps."""

from pathlib import Path

import pandas as pd
from command_line import CommandLine
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale

PROBE_TRAINING_ROWS = 14_000
UNUSED_COLUMN_ROWS = 10_000


def run_probes(residuals: pd.DataFrame, target: pd.Series, seed: int) -> dict[str, float]:
    """Returns the accuracy, for an integer `target`, or else the R² of a linear probe and of an MLP."""
    is_categorical = pd.api.types.is_integer_dtype(target)
    features, values = (
        scale(residuals.astype(float)),
        target.to_numpy() if is_categorical else scale(target.astype(float)),
    )
    linear = LogisticRegression(max_iter=200) if is_categorical else LinearRegression()
    mlp = (MLPClassifier if is_categorical else MLPRegressor)(hidden_layer_sizes=(256, 256), random_state=seed)
    train, test = slice(PROBE_TRAINING_ROWS), slice(PROBE_TRAINING_ROWS, None)
    probes = {"linear": linear, "MLP": mlp.set_params(early_stopping=True)}
    return {
        name: probe.fit(features[train], values[train]).score(features[test], values[test])
        for name, probe in probes.items()
    }


def evaluate_removal(unsee: CommandLine, train_path: Path, test_path: Path) -> pd.DataFrame:
    """Independent probes of the residual, and the unused column that the report names first."""
    train, test = pd.read_parquet(train_path), pd.read_parquet(test_path)
    unsee.fit_model("eraser", train, "--features", "z*", "--known", "digit,red,green")
    residuals = unsee.apply_model("residual", test).filter(like="residual_")
    is_scored = residuals.notna().all(axis=1)
    results = {
        name: run_probes(residuals[is_scored], test[name][is_scored], unsee.seed) for name in ("digit", "red", "blue")
    }
    for known in ("digit,red,green", "digit,red,green,blue"):
        summary = unsee.run_discover(train[:UNUSED_COLUMN_ROWS], "--features", "z*", "--known", known)[1]
        first = summary["eraser"]["audit"]["kept"]["unused_columns"][0]
        results[f"first unused column given {known}: {first['name']}"] = {"MLP": first["predicted"]}
    return pd.DataFrame(results).T
