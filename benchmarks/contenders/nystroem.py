"""scikit-learn's way to an RBF model of many rows: Nystroem landmarks, then LinearSVC."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.contenders import answer, capped


def run(train: str, test: str, landmarks: int) -> dict[str, Any]:
    training, held_out = pd.read_csv(train), pd.read_csv(test)
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include=np.number)),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )

    def fit() -> Any:
        rows = encoder.fit_transform(training.iloc[:, :-1])
        gamma = 1 / (rows.shape[1] * rows.var())
        mapping = Nystroem(gamma=gamma, n_components=landmarks, random_state=0)
        return make_pipeline(mapping, LinearSVC()).fit(rows, training.iloc[:, -1])

    model, seconds = capped(fit)
    accuracy = model.score(encoder.transform(held_out.iloc[:, :-1]), held_out.iloc[:, -1])
    return {"fit": seconds, "error": 1 - accuracy}


if __name__ == "__main__":
    answer(run)
