"""Importances, reasons and --select, against tables whose answer is known."""

import math
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import svmcli
from svmcli.api import scoring
from svmcli.reports.reasons import Reasons

MODEL = "model.joblib"


def customers(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    age, plan = rng.normal(40, 10, rows), rng.choice(["a", "b", "c"], rows)
    risk = (age - 40) / 4 + 2 * (plan == "a") + rng.logistic(size=rows)
    columns = {"plan": plan, "noise": rng.normal(size=rows), "age": age}
    return pd.DataFrame(columns).assign(label=np.where(risk > 1, "yes", "no")), risk


def effects_of(model, table):
    """Rows x columns, and the sheet that they came from."""
    count = len(model.schema.columns)
    sheet = pd.concat(map(pd.DataFrame, scoring.predict(model, table, scores=True, reasons=count)))
    effects = pd.DataFrame(0.0, range(len(sheet)), model.schema.columns)
    for rank in range(1, count + 1):
        for name in effects:
            effects[name] += np.where(sheet[f"reason_{rank}"] == name, sheet[f"effect_{rank}"], 0)
    return effects, sheet


def test_a_linear_models_effects_are_weight_times_distance_from_the_mean():
    table, _ = customers()
    model = svmcli.train(table).model
    effects, sheet = effects_of(model, table)
    step = model.decision_function(table.assign(age=table.age + 1)) - sheet["score"].to_numpy()
    assert effects["age"].to_numpy() == approx(step * (table.age - table.age.mean()))
    assert effects.sum(axis=1).to_numpy() == approx(sheet["score"] - sheet["score"].mean())
    assert (sheet["effect_1"].abs() >= sheet["effect_2"].abs()).all()


def test_sampled_effects_are_close_to_shapleys_formula():
    table, risk = customers(200)
    table = table.assign(plan=np.random.default_rng(1).normal(size=200))
    table["label"] = risk + 2 * table.plan * table.noise
    model = svmcli.train(table, task="regress", kernel="rbf", scale="standard").model
    background = np.array(model.encoder.decode(Reasons(model, 3)._background))
    rows, exact = table.iloc[:20, :3].to_numpy(), np.zeros((20, 3))
    for order in permutations(range(3)):
        mixed = np.repeat(rows[:, None], len(background), axis=1)
        for column in order:
            before = model.decision_function(mixed.reshape(-1, 3))
            mixed[:, :, column] = background[:, column]
            change = before - model.decision_function(mixed.reshape(-1, 3))
            exact[:, column] += change.reshape(20, -1).mean(axis=1) / math.factorial(3)
    errors = effects_of(model, rows)[0].to_numpy() - exact
    assert errors.std() < 0.15 * exact.std()


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "rbf"},
        {"expand": 2},
        {"kernel": "poly", "expand": 2, "text": ("note",)},
        {"text": ("note",), "scale": "rank"},
        {"task": "one-class"},
        {"target": "plan"},
        {"target": "plan", "multiclass": "ovo"},
        {"target": "plan", "kernel": "laplace"},
        {"kernel": "rbf", "cell_size": 50},
    ],
)
def test_effects_add_up_to_the_score_minus_one_baseline(options):
    table, risk = customers(120)
    table["note"] = np.where(risk > 0, "very bad day", "good day")
    table.loc[3, "age"] = np.nan
    model = svmcli.train(table, **options).model
    effects, sheet = effects_of(model, table)
    scores = sheet.filter(like="score").to_numpy()
    if scores.shape[1] == 1:
        assert np.ptp(scores[:, 0] - effects.sum(axis=1)) < 1e-9
    for label, name in enumerate(model.classes if scores.shape[1] > 1 else ()):
        own = model.machine.rule.own_scores(scores, np.full(len(scores), label))
        rests = (own - effects.sum(axis=1))[sheet["prediction"].to_numpy() == name]
        assert rests.empty or np.ptp(rests) < 1e-9
    assert effects_of(model, table[7:8])[0].to_numpy() == approx(effects[7:8].to_numpy())


def test_a_sparse_rows_reasons_are_among_its_own_values(svm):
    svm("train", svm.file("1 3:2 90000:1\n-1 7:2\n", "data.svm"))
    first, second = svm.json("predict", MODEL, "data.svm", "--reasons", 2)
    assert [row[f"reason_{n}"] for row in (first, second) for n in (1, 2)] == [
        "x3",
        "x90000",
        "x7",
        "",
    ]


def test_a_ranked_sheet_carries_the_input_unchanged(svm):
    svm("train", svm.file("x,label\n0,no\n2,yes\n"))
    text = "row,x,prediction\n007,-1.50,p\n008,3e0,q\n"
    rows = svm.csv("predict", MODEL, "--rank", "--all-columns", "--reasons", 9, stdin=text)
    assert [list(row.values())[:6] for row in rows] == [
        ["008", "3e0", "q", "2", "yes", "x"],
        ["007", "-1.50", "p", "1", "no", "x"],
    ]
    assert svm.csv("predict", MODEL, "--rank", "--positive", "no", stdin=text)[0]["row"] == "1"
    screen = svm(
        "predict", MODEL, "--all-columns", "--reasons", 1, stdin=text, terminal=True
    ).stdout
    assert screen.splitlines()[2].split()[:4] == ["2", "yes", "+2.0", "x"]


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}, {"task": "regress"}])
def test_columns_are_ranked(options):
    (table, risk), (new, new_risk) = customers(), customers(seed=1)
    if options.get("task"):
        table, new = table.assign(label=risk), new.assign(label=new_risk)
    columns = scoring.explain(svmcli.train(table, **options).model, new)["columns"]
    assert [entry["column"] for entry in columns] == ["age", "plan", "noise"]
    assert abs(columns[2]["importance"]) < columns[1]["importance"] / 3


def test_the_column_that_reveals_the_outliers_comes_first():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["sign", "noise"])
    table["label"] = ["ok"] * 70 + ["bad"] * 10
    table.loc[70:, "sign"] += 9
    result = svmcli.explain(svmcli.train(table, task="one-class", normal="ok").model, table)
    first, second = result["columns"]
    assert (first["column"], result["unshuffled"]) == ("sign", 1)
    assert first["importance"] > 0.3 and abs(second["importance"]) < 0.05


def test_a_cut_table_counts_the_columns_left_out(svm):
    svm("train", svm.sample("iris"))
    screen = svm("explain", MODEL, svm.sample("iris"), "--format", "table", "--top", 1).stdout
    assert "3 more columns" in screen


def test_shuffling_the_only_column_leaves_the_auc_of_chance():
    table = customers(2000)[0][["age", "label"]]
    result = scoring.explain(svmcli.train(table).model, table)
    assert result["columns"][0]["importance"] == approx(result["unshuffled"] - 0.5, abs=0.02)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_each_class_has_its_top_words(svm, kernel):
    lines = "a fine film,good\na dull film,bad\nan odd film,other\n" * 3
    svm("train", svm.file("review,label\n" + lines), "--text", "review", "--kernel", kernel)
    words = svm.json("explain", MODEL, "data.csv")["words"]
    assert [entry["words"][0] for entry in words[:2]] == ["dull", "fine"]
    assert "top words in review" in svm("explain", MODEL, "data.csv").stdout


def test_a_selected_model_needs_only_its_columns():
    table, _ = customers()
    model = svmcli.train(table, select=2).model
    assert model.schema.columns == ("plan", "age")
    assert list(model.predict(table[["age", "plan"]])) == list(model.predict(table))


def test_selection_with_a_kernel_finds_columns_that_matter_only_together():
    points = np.random.default_rng(0).uniform(-1, 1, (300, 8))
    table = pd.DataFrame(points).add_prefix("c").assign(label=points[:, 2] * points[:, 5] > 0)
    assert svmcli.train(table, kernel="rbf", select=2).model.schema.columns == ("c2", "c5")


def test_selection_happens_inside_each_fold():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 500))).add_prefix("g")
    fit = svmcli.train(table.assign(label=np.arange(60) % 2), select=8, cv=3)
    assert fit.cv["accuracy"] < 0.65 < 0.9 < fit.training["accuracy"]


def test_rows_that_chose_the_columns_are_not_passed_off_as_held_out(svm):
    svm("train", svm.sample("iris"), "--select", 2)
    assert "--select" in svm("loss", MODEL, svm.sample("iris"), "--cv", 3, code=2).stderr


def test_selection_from_a_sparse_file_keeps_its_column_numbers(svm):
    data = svm.file("".join(f"{i % 2} {i + 1}:1 {100 + i % 2}:1\n" for i in range(20)), "a.svm")
    assert svm.json("train", data, "--select", 2)["features"] == ["x100", "x101"]
    assert svm.json("evaluate", MODEL, data)["accuracy"] == 1
    assert svm.json("inspect-margin", MODEL)["support_vectors"][0]["values"] in ([0, 1], [1, 0])


@pytest.mark.filterwarnings("error")
def test_a_huge_cell_leaves_explain_readable(svm):
    svm("train", svm.sample("iris"), "--kernel", "poly", "--degree", 7)
    rows = pd.read_csv(svm.sample("iris"))
    rows.iloc[3, 1] = 1e30
    rows.to_csv("huge.csv", index=False)
    lines = svm("explain", MODEL, "huge.csv").stdout.splitlines()
    assert lines[2].startswith("sepal_width") and max(map(len, lines)) < 80
