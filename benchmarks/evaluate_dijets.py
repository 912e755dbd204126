"""Separation of top pairs from QCD dijets, and flatness in the leading jet's mass."""

from pathlib import Path

import pandas as pd
from baselines import compute_baseline_scores
from command_line import CommandLine
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import roc_auc_score

FEATURES = ["--features", "j1_*,j2_*"]


def evaluate_dijets(unsee: CommandLine, train_path: Path, background_path: Path, signal_path: Path) -> pd.Series:
    """Likelihood, AUC and mass sculpting of densities fitted to QCD, and the outliers in QCD alone."""
    train, background, signal = map(pd.read_parquet, (train_path, background_path, signal_path))
    test = pd.concat([background, signal], ignore_index=True)
    is_signal = test.index >= len(background)
    unsee.fit_model("density", train, *FEATURES)
    scores = unsee.apply_model("score", test)
    baselines = compute_baseline_scores(train.filter(regex="^j[12]_"), test.filter(regex="^j[12]_"), unsee.seed)

    unsee.fit_model("density", train, *FEATURES, "--known", "j1_mass")
    p_values = unsee.apply_model("score", test)["p_value"].fillna(1)
    null_p_values = p_values[~is_signal]
    spectra = pd.crosstab(pd.qcut(background["j1_mass"], 20), null_p_values <= null_p_values.quantile(0.1))
    rates = (null_p_values < 0.01).groupby(pd.qcut(background["j1_mass"], 5, labels=False)).mean()
    findings = unsee.run_discover(background, *FEATURES, "--known", "j1_mass")[1]["findings"]
    return pd.Series(
        {
            "negative log-density of QCD": -scores["log_density"][~is_signal].mean(),
            "AUC of score": roc_auc_score(is_signal, scores["score"]),
            "AUC of the likelihood": roc_auc_score(is_signal, -scores["log_density"]),
            "AUC of kNN": roc_auc_score(is_signal, baselines["kNN, k = 5"]),
            "given the mass: AUC of p_value": roc_auc_score(is_signal, -p_values),
            "given the mass: 1/JSD": jensenshannon(spectra[True], spectra[False]) ** -2,
            "given the mass: least rate of p < 0.01": rates.min(),
            "given the mass: greatest rate of p < 0.01": rates.max(),
            "outliers in QCD alone": findings["outlier_count"],
        }
    )
