"""scikit-learn's way to the Laplace kernel: its whole matrix, given to SVC as precomputed."""

from typing import Any

from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from benchmarks.contenders import answer, capped, timed
from benchmarks.contenders.peers import CORES, encoded


def run(train: str, test: str, C: float, gamma: float) -> dict[str, Any]:
    X, y, new, labels = encoded(train, test, float)

    def against_training(rows: Any) -> Any:
        return pairwise_kernels(rows, X, "laplacian", gamma=gamma, n_jobs=CORES)

    model, fit = capped(lambda: SVC(kernel="precomputed", C=C).fit(against_training(X), y))
    predicted, predict = timed(lambda: model.predict(against_training(new)))
    return {"fit": fit, "predict": predict, "score": (predicted == labels).mean()}


if __name__ == "__main__":
    answer(run)
