"""CatBoost and LightGBM at their defaults, and logistic regression, from file to test error."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.contenders import answer


def _model(peer: str, regress: bool, categories: list[str], threads: int) -> Any:
    if peer == "CatBoost":
        import catboost

        kind = catboost.CatBoostRegressor if regress else catboost.CatBoostClassifier
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": threads}
        return kind(cat_features=categories, one_hot_max_size=255, **quiet)
    if peer == "LightGBM":
        import lightgbm

        kind = lightgbm.LGBMRegressor if regress else lightgbm.LGBMClassifier
        return kind(verbose=-1, n_jobs=threads)
    from sklearn import compose, impute, linear_model, pipeline, preprocessing

    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), categories),
        remainder=pipeline.make_pipeline(
            impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler()
        ),
    )
    return pipeline.make_pipeline(columns, linear_model.LogisticRegression(max_iter=5000))


def run(peer: str, train: str, test: str, regress: bool, threads: int = 2) -> dict[str, Any]:
    first, second = pd.read_csv(train), pd.read_csv(test)
    table = pd.concat([first, second], ignore_index=True)
    y = table.pop(table.columns[-1])
    y = y.to_numpy() if regress else pd.factorize(y, sort=True)[0]
    table.columns = [f"c{number}" for number in range(table.shape[1])]
    categories = list(table.select_dtypes(exclude="number"))
    for name in categories:
        table[name] = table[name].fillna("").astype(str).astype("category")
    rows = len(first)
    model = _model(peer, regress, categories, threads).fit(table[:rows], y[:rows])
    predicted, actual = np.ravel(model.predict(table[rows:])), y[rows:]
    if regress:
        return {"error": np.sqrt(np.mean((predicted - actual) ** 2))}
    figures = {"error": np.mean(predicted != actual)}
    if y.max() == 1:
        from sklearn.metrics import roc_auc_score

        figures["auc"] = roc_auc_score(actual, model.predict_proba(table[rows:])[:, 1])
    return figures


if __name__ == "__main__":
    answer(run)
