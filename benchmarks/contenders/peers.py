"""The peers, each after the same pandas preparation. `fit` leaves that preparation out."""

import os
import warnings
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd

from benchmarks.contenders import TEST_ROWS, answer, capped, timed

CORES = len(os.sched_getaffinity(0))


def encoded(train: str, test: str | None, dtype: Any, against: str | None = None) -> list[Any]:
    """X and y of each file: gaps take the median, numbers are standardised, categories one-hot."""
    if train.endswith(".svm"):
        from sklearn.datasets import load_svmlight_file

        X, y = load_svmlight_file(train)
        return [type(X)((X.data, X.indices.astype("i4"), X.indptr.astype("i4")), X.shape), y]
    frames = [pd.read_csv(train), *([pd.read_csv(test, nrows=TEST_ROWS)] if test else [])]
    labels = [frame.pop(frame.columns[-1]).to_numpy() for frame in frames]
    if against:
        labels = [(y == against).astype(int) for y in labels]
    elif labels[0].dtype.kind != "f":
        labels = [np.searchsorted(np.unique(labels[0]), y) for y in labels]
    numeric, medians = (
        frames[0].select_dtypes("number").columns,
        frames[0].median(numeric_only=True),
    )
    levels = {name: frames[0][name].fillna("").unique() for name in frames[0].columns.drop(numeric)}
    arrays: list[Any] = []
    for frame, y in zip(frames, labels, strict=True):
        X = frame[numeric].to_numpy(dtype, copy=True)
        np.copyto(X, medians.to_numpy(dtype), where=np.isnan(X))
        if not arrays:
            mean, deviation = X.mean(axis=0, dtype=float), X.std(axis=0)
        X -= mean
        X /= np.where(deviation > 0, deviation, 1)
        codes = [
            pd.Index(known).get_indexer(frame[name].fillna("")) for name, known in levels.items()
        ]
        hot = [
            c[:, None] == np.arange(len(known))
            for c, known in zip(codes, levels.values(), strict=True)
        ]
        arrays += [np.ascontiguousarray(np.hstack([X, *hot]) if hot else X), y]
    return arrays


class Liblinear:
    def __init__(self, C: float) -> None:
        self.options = f"-s 3 -B 1 -e 0.01 -c {C} -m {CORES} -q"

    def fit(self, X: Any, y: Any) -> Self:
        from liblinear.liblinearutil import train

        model = train(y, X, self.options)
        self.coef_, self.intercept_ = model.get_decfun(model.get_labels().index(1))
        return self


def estimator(peer: str, name: str, options: dict[str, Any]) -> Any:
    if peer == "LIBLINEAR":
        import liblinear.liblinearutil  # noqa: F401

        return Liblinear(**options)
    if peer == "ReHLine":
        from rehline import plq_Ridge_Classifier

        return plq_Ridge_Classifier({"name": "svm"}, max_iter=10_000, **options)
    if peer == "Snap ML":
        from snapml import SupportVectorMachine

        return SupportVectorMachine(regularizer=1 / options["C"], fit_intercept=True, n_jobs=CORES)
    if peer == "intelex":
        from sklearnex import svm
    else:
        from sklearn import svm
    return getattr(svm, name)(**options if "Linear" in name else {"cache_size": 4000, **options})


def run(
    peer: str,
    name: str,
    options: dict[str, Any],
    train: str,
    test: str | None = None,
    against: str | None = None,
    warm: bool = True,
) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    X, y, *held_out = encoded(train, test, np.float32 if peer == "intelex" else float, against)
    model, rows = estimator(peer, name, options), X
    if peer == "LIBLINEAR":
        from scipy.sparse import csr_matrix

        rows = csr_matrix(X)
    if warm and peer == "intelex":
        estimator(peer, name, {}).fit(X[:900], y[:900]).predict(X[:10])
    figures = {"fit": capped(lambda: model.fit(rows, y))[1]}
    joblib.dump(model, "peer.joblib")
    if test:
        predicted, figures["predict"] = timed(lambda: model.predict(held_out[0]))
        errors = predicted - held_out[1]
        figures["score"] = (
            1 - (errors**2).mean() / held_out[1].var() if "SVR" in name else (errors == 0).mean()
        )
    elif name == "LinearSVC" and "C" in options:
        w, b = np.ravel(model.coef_).astype(float), np.ravel(model.intercept_)[0]
        figures["objective"] = (
            w @ w / 2 + options["C"] * np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)).sum()
        )
    return figures


if __name__ == "__main__":
    answer(run)
