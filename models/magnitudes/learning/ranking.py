"""RankSVM (Parikh & Grauman, 2011): feature weights that rank ordered pairs correctly."""

import numpy as np


def fit_rank_svm(differences: np.ndarray, penalty: float) -> np.ndarray:
    """Minimize ½|w|² + ½ · penalty · Σ max(0, 1 − w·d)², where d is greater minus lesser."""
    # Imported here, because it takes a second and stated magnitudes never need it.
    from sklearn.svm import LinearSVC

    # A classifier needs two classes, so each pair enters in both orders, at half its weight.
    solver = LinearSVC(C=penalty / 4, fit_intercept=False, dual=False, tol=1e-9, max_iter=10_000)
    classes = np.repeat([1, -1], len(differences))
    return solver.fit(np.vstack([differences, -differences]), classes).coef_[0]
