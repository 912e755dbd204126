"""The anomaly scores that unsee's ranking is compared with."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler


def compute_baseline_scores(train: Any, test: Any | None, seed: int) -> pd.DataFrame:
    """Returns each baseline's scores of `test`, on standardized columns.

    Without `test`, it scores `train` itself, and adds the mean distance to the nearest eighth of the rows.
    """
    scaler = StandardScaler().fit(train)
    reference, queries = scaler.transform(train), None if test is None else scaler.transform(test)
    neighbor_count = 5 if test is not None else max(5, len(train) // 8)
    distances = np.asarray(NearestNeighbors().fit(reference).kneighbors(queries, neighbor_count)[0])
    forest = IsolationForest(random_state=seed).fit(reference)
    scores = {
        "kNN, k = 5": distances[:, :5].mean(axis=1),
        "isolation forest": -forest.score_samples(reference if queries is None else queries),
    }
    return pd.DataFrame(scores | ({"kNN, k = n/8": distances.mean(axis=1)} if test is None else {}))
