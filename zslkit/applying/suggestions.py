"""Which rows are most worth a label."""

import numpy as np
from sklearn.preprocessing import normalize

MOST_ROWS = 4000  # that are compared with one another. Of more, the least sure are
NEAR, FARTHER = 0.1, 0.5  # what is left of a row's doubt after its neighbour, or theirs, is chosen


def worth_labelling(X: np.ndarray, confidence: np.ndarray, classes: int, count: int) -> list[int]:
    """Doubtful rows among other doubtful ones, since a label also helps a row's neighbours.

    Each choice lowers the doubt around it, so that the next one goes elsewhere.
    """
    if not len(X):
        return []
    rows = np.argsort(confidence, kind="stable")[:MOST_ROWS]
    centred, doubt = normalize(X[rows] - X.mean(0)), 1 - confidence[rows].astype(np.float64) + 1e-9
    size = 1 + int(np.clip(len(X) // classes // 2, 3, 20))
    neighbours, chosen = np.argsort(-centred @ centred.T, axis=1)[:, :size], list[int]()
    for _ in range(min(count, len(rows))):
        value = doubt * doubt[neighbours].sum(1)
        value[chosen] = -1
        chosen.append(best := int(value.argmax()))
        doubt[neighbours[best]] *= NEAR
        doubt[neighbours[neighbours[best]]] *= FARTHER
    return rows[chosen].tolist()
