"""What a person would write in place of a whole `svm` command."""

from typing import Any

from benchmarks.contenders import answer, capped


def train(data: str, kernel: str, model: str) -> dict[str, Any]:
    import joblib
    import pandas as pd
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    frame = pd.read_csv(data)
    pipeline = make_pipeline(StandardScaler(), SVC(kernel=kernel))
    joblib.dump(pipeline.fit(frame.iloc[:, :-1], frame.iloc[:, -1]), model)
    return {}


def predict(data: str, model: str) -> dict[str, Any]:
    import joblib
    import pandas as pd

    pd.Series(joblib.load(model).predict(pd.read_csv(data).iloc[:, :-1])).to_csv("answers.csv")
    return {}


def sparse(data: str, peer: str) -> dict[str, Any]:
    import joblib

    if peer == "LIBLINEAR":
        from liblinear import liblinearutil as liblinear

        problem = liblinear.svm_read_problem(data, return_scipy=True)
        liblinear.save_model("model", liblinear.train(*problem, "-s 3 -B 1 -e 0.01 -m 2 -q"))
        return {}
    from sklearn.datasets import load_svmlight_file
    from sklearn.svm import LinearSVC

    X, y = load_svmlight_file(data)
    X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")
    joblib.dump(LinearSVC(loss="hinge", tol=0.01).fit(X, y), "model")
    return {}


def grid(data: str, test: str) -> dict[str, Any]:
    import pandas as pd
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    frame, held_out = pd.read_csv(data), pd.read_csv(test)
    values = {"svc__C": [2.0**k for k in range(-5, 16, 2)]}
    values["svc__gamma"] = [2.0**k for k in range(-15, 4, 2)]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), SVC(cache_size=2000)), values, cv=folds, n_jobs=-1
    )
    capped(lambda: search.fit(frame.iloc[:, :-1], frame.iloc[:, -1]))
    return {"score": search.score(held_out.iloc[:, :-1], held_out.iloc[:, -1])}


def spark(data: str) -> dict[str, Any]:
    import time

    from pyspark.ml import Pipeline, classification, feature, functions
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as sql

    started = time.perf_counter()
    print("ready", flush=True)
    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "12g")
    builder = builder.config("spark.driver.host", "127.0.0.1").config("spark.ui.enabled", "false")
    session = builder.config("spark.driver.bindAddress", "127.0.0.1").getOrCreate()
    table = session.read.csv(data, header=True, inferSchema=True, samplingRatio=0.01).cache()
    texts = [name for name, kind in table.dtypes[:-1] if kind == "string"]
    numbers = [name for name in table.columns[:-1] if name not in texts]
    filled, codes, hot = (
        [f"{n}_{k}" for n in names] for k, names in enumerate((numbers, texts, texts))
    )
    stages = [
        feature.Imputer(strategy="median", inputCols=numbers, outputCols=filled),
        feature.VectorAssembler(inputCols=filled, outputCol="raw"),
        feature.StandardScaler(inputCol="raw", outputCol="scaled", withMean=True),
        feature.StringIndexer(inputCols=[*texts, table.columns[-1]], outputCols=[*codes, "label"]),
        feature.OneHotEncoder(inputCols=codes, outputCols=hot, dropLast=False),
        feature.VectorAssembler(inputCols=["scaled", *hot], outputCol="features"),
    ]
    rows = Pipeline(stages=stages).fit(table).transform(table).select("features", "label")
    # Spark minimises the mean hinge plus regParam / 2 |w|^2, so this is C = 1.
    model = classification.LinearSVC(regParam=1 / table.count(), standardization=False).fit(rows)
    seconds = time.perf_counter() - started
    print("done", flush=True)
    margin = functions.vector_to_array("rawPrediction")[1] * (2 * sql.col("label") - 1)
    (loss,) = model.transform(rows).agg(sql.sum(sql.greatest(sql.lit(0.0), 1 - margin))).first()
    return {"fit": seconds, "objective": model.coefficients.norm(2) ** 2 / 2 + loss}


if __name__ == "__main__":
    answer(lambda script, **case: globals()[script](**case))
