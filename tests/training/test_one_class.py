"""One-class training on a table that has labels."""

import numpy as np
import pandas as pd
from pytest import approx

import svmcli


def test_only_the_normal_rows_are_fitted_and_all_are_judged():
    rng = np.random.default_rng(0)
    faulty = np.arange(200) % 10 == 0
    rows = pd.DataFrame(rng.normal(size=(200, 2)) + 8 * faulty[:, None], columns=["a", "b"])
    table = rows.assign(state=np.where(faulty, "worn", "fine"))
    fit = svmcli.train(table, task="one-class", normal="fine", cv=3)
    alone = svmcli.train(rows[~faulty], task="one-class").model
    assert fit.model.decision_function(rows) == approx(alone.decision_function(rows))
    assert list(fit.cv["confusion"][list(fit.cv["classes"]).index("outlier")]) == [0, 20]
    assert fit.rows == 180
    assert svmcli.loss(fit.model, table).totals()["objective"] == approx(
        alone.machine.certificate.objective
    )

    ignored = svmcli.train(table, task="one-class", target="state")
    assert ignored.model.schema.classes == () and "accuracy" not in ignored.training
