"""Odd galaxies among the first candidates, without and with labels."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from baselines import compute_baseline_scores
from command_line import CommandLine
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

KNOWN_FACTORS = "smooth,featured,edge_on,round,cigar"
LABELS_PER_ROUND = 20
LABEL_COUNT = 200


def count_finds_with_feedback(is_odd: Any, initial_scores: Any, rescore: Callable[[list[int]], Any]) -> int:
    """Labels the highest-scoring rows in rounds. `rescore` takes the labelled rows and returns new scores."""
    labelled_rows: list[int] = []
    while len(labelled_rows) < LABEL_COUNT:
        scores = rescore(labelled_rows) if labelled_rows else initial_scores
        labelled_rows += pd.Series(np.asarray(scores)).drop(labelled_rows).nlargest(LABELS_PER_ROUND).index.tolist()
    return int(is_odd[labelled_rows].sum())


def evaluate_galaxies(unsee: CommandLine, embeddings_path: Path) -> pd.Series:
    """Finds in a table with `id`, `embedding` and Galaxy Zoo 2 vote fractions. A find has `odd` above 0.5."""
    table = pd.read_parquet(embeddings_path)
    is_odd, embeddings = table["odd"].to_numpy() > 0.5, scale(np.stack(table["embedding"]).astype(float))
    ranks = unsee.run_discover(table, "--features", "embedding", "--known", KNOWN_FACTORS)[0]["rank"]
    scores = compute_baseline_scores(embeddings, None, unsee.seed).assign(unsee=-ranks)
    results = {f"top 100: {name}": is_odd[column.nlargest(100).index].sum() for name, column in scores.items()}

    def rescore_with_rerank(rows: list[int]) -> Any:
        return -unsee.run_rerank(pd.DataFrame({"id": table["id"][rows], "label": is_odd[rows]}))["rank"]

    def rescore_with_regression(rows: list[int]) -> Any:
        return LogisticRegression(max_iter=1000).fit(embeddings[rows], is_odd[rows]).decision_function(embeddings)

    results["feedback: rerank"] = count_finds_with_feedback(is_odd, scores["unsee"], rescore_with_rerank)
    results["feedback: logistic"] = count_finds_with_feedback(is_odd, scores["kNN, k = 5"], rescore_with_regression)
    return pd.Series(results)
