"""Ranking quality on ADBench's tabular sets."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from baselines import compute_baseline_scores
from command_line import CommandLine
from sklearn.metrics import roc_auc_score

# The ADBench numbers of the sets on which the score's constants were chosen.
TUNING_SETS = {2, 6, 10, 14, 18, 22, 26, 30, 34, 40, 44}
MAX_CONTAMINATED_ROWS = 5000
MAX_SPLIT_ROWS = 20_000
MIN_ANOMALIES = 3


def compute_aurocs(labels: Any, scores: pd.DataFrame) -> pd.Series:
    """Rows without a score rank last."""
    return 100 * scores.fillna(scores.min() - 1).apply(lambda column: roc_auc_score(labels, column))


def evaluate_contaminated(unsee: CommandLine, features: Any, labels: Any) -> pd.Series | None:
    rows = np.random.default_rng(unsee.seed).permutation(len(labels))[:MAX_CONTAMINATED_ROWS]
    if labels[rows].sum() < MIN_ANOMALIES:
        return None
    ranks = unsee.run_discover(pd.DataFrame(features[rows]))[0]["rank"]
    return compute_aurocs(labels[rows], compute_baseline_scores(features[rows], None, unsee.seed).assign(unsee=-ranks))


def evaluate_clean(unsee: CommandLine, features: Any, labels: Any) -> pd.Series:
    rng = np.random.default_rng(unsee.seed)
    inliers = rng.permutation(np.flatnonzero(labels == 0))
    train, held_out = np.split(inliers, [len(inliers) // 2])
    train, test = train[:MAX_SPLIT_ROWS], rng.permutation([*held_out, *np.flatnonzero(labels)])[:MAX_SPLIT_ROWS]
    unsee.fit_model("density", pd.DataFrame(features[train]))
    scores = unsee.apply_model("score", pd.DataFrame(features[test]))["score"]
    baselines = compute_baseline_scores(features[train], features[test], unsee.seed)
    return compute_aurocs(labels[test], baselines.assign(unsee=scores))


def evaluate_adbench(unsee: CommandLine, directory: Path) -> pd.DataFrame:
    """AUROC on files such as 2_annthyroid.npz, with the anomalies in the training rows and without them."""
    results = {}
    for path in sorted(directory.glob("*.npz")):
        arrays = np.load(path)
        split = "tuning" if int(path.stem.partition("_")[0]) in TUNING_SETS else "held out"
        for setting, evaluate in [("contaminated", evaluate_contaminated), ("clean", evaluate_clean)]:
            if (aurocs := evaluate(unsee, arrays["X"].astype(float), arrays["y"])) is not None:
                results[setting, split, path.stem] = aurocs
    by_set = pd.DataFrame(results).T.sort_index()
    means = by_set.groupby(level=[0, 1]).mean().assign(name="mean").set_index("name", append=True)
    return pd.concat([by_set, means]).round(1)
