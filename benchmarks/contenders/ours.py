"""svmcli from Python. `fit` runs from the parsed table to the model, scaling included."""

from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.contenders import TEST_ROWS, answer, capped, timed
from svmcli.runtime import Control
from svmcli.settings import ReadOptions, Settings
from svmcli.table.dataset import Dataset
from svmcli.table.reader import read_scoring, read_training
from svmcli.training.fit import fit_model


def run(
    train: str,
    test: str | None,
    options: dict[str, Any],
    against: str | None = None,
    compiled: bool = False,
) -> dict[str, Any]:
    settings, control = Settings(**{"scale": "standard"} | options), Control()
    data = read_training(
        train, ReadOptions(), "regress" if settings.task == "regress" else "classify"
    )
    if against:
        labels = (data.labels == data.schema.classes.index(against)).astype(np.intp)
        data = replace(data, labels=labels, schema=replace(data.schema, classes=("rest", against)))
    if settings.kernel != "linear":  # imports are not part of anyone's fit
        warm_up = fit_model(data.take(slice(900)), replace(settings, C=None, nu=None), control)
        warm_up.score_rows(data.take(slice(10)))
    elif compiled:
        import svmcli.solvers.linear.coordinate_descent  # noqa: F401
    model, seconds = capped(lambda: fit_model(data, settings, control))
    machine = model.machine
    figures = {
        "fit": seconds,
        "objective": machine.certificate.objective,
        "gap": machine.certificate.gap,
    }
    figures |= {
        "support": machine.support.count,
        "rows": len(data),
        "columns": machine.support.vectors.width,
    }
    if test:
        rows = Dataset.concat(read_scoring(test, model.schema, ReadOptions(), labelled=True))
        rows = rows.take(slice(TEST_ROWS))
        predicted, figures["predict"] = timed(
            lambda: machine.rule.predict(model.score_rows(rows, exact=False))
        )
        errors = predicted - rows.labels
        figures["score"] = (
            1 - (errors**2).mean() / rows.labels.var()
            if not model.classes
            else (errors == 0).mean()
        )
    return figures


if __name__ == "__main__":
    answer(run)
