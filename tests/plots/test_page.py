"""The interactive page, in headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="needs chromium")


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "CI must install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_page(browser, svm):
    """Trains, plots and opens the page, which must raise no error and ask for nothing else."""
    context = browser.new_context(offline=True)
    page, requests, errors = context.new_page(), [], []
    page.set_default_timeout(10_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    address = Path("model.html").resolve().as_uri()

    def opened(data, training="", plotting=""):
        svm("train", data, *training.split())
        svm("plot", "model.joblib", data, *plotting.split(), "-o", "model.html")
        page.goto(address)
        return page

    yield opened
    context.close()
    assert (requests, errors) == ([address], [])


def exact(page, kind):
    return [cell.get_attribute("title") for cell in page.locator(f"#answer .{kind}").all()]


def shown_row(page):
    """The controls' values by name."""
    script = """controls => controls.map(control =>
        [control.ariaLabel, control.selectedOptions?.[0].text ?? control.value])"""
    return dict(page.locator("#controls :is(select, [type=number])").evaluate_all(script))


def assert_agrees_with_the_commands(svm, page, target=None):
    row = shown_row(page)
    label = row.pop("true class", None) or row.pop("true value", None)
    row |= {target: label} if target else {}
    point = svm.file(",".join(row) + "\n" + ",".join(row.values()) + "\n", "point.csv")
    (answer,) = svm.json("predict", "model.joblib", point, "--scores")
    prediction = answer.pop("prediction")
    if isinstance(prediction, str):
        assert exact(page, "prediction") == [prediction]
        assert list(map(float, exact(page, "score"))) == pytest.approx([*answer.values()], abs=1e-9)
    else:
        assert float(*exact(page, "prediction")) == pytest.approx(prediction, abs=1e-9)
    loss = svm.json("loss", "model.joblib", point)["total_loss"]
    assert float(*exact(page, "loss")) == pytest.approx(loss, abs=1e-8)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("training", ["", "--kernel rbf", "--expand 3 --scale standard"])
def test_a_dragged_point_follows_the_mouse_and_scores_as_in_predict(svm, open_page, training):
    page = open_page(svm.worked("two_clusters"), training)
    before, (x, y) = shown_row(page), centre(page.locator(".point"))
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 90, y - 60)
    page.mouse.up()
    assert centre(page.locator(".point")) == pytest.approx((x + 90, y - 60), abs=1)
    assert all(float(shown_row(page)[name]) > float(before[name]) for name in ("x1", "x2"))
    assert_agrees_with_the_commands(svm, page, "label")


@pytest.mark.parametrize(
    "training",
    [
        "--delta 2",
        "--multiclass ovr --loss squared-hinge",
        "--multiclass crammer-singer --backend liblinear",
        "--kernel poly --coef0 1",
        "--kernel sigmoid --gamma 0.02",
    ],
)
def test_sliders_and_menus_move_the_point_of_a_mixed_table(svm, open_page, training):
    page = open_page(svm.sample("penguins"), training)
    before = exact(page, "score")
    page.get_by_role("slider", name="bill_length_mm").click(position={"x": 100, "y": 8})
    page.get_by_label("island").select_option(label="Torgersen")
    page.get_by_label("true class").select_option(label="Chinstrap")
    assert exact(page, "score") != before
    assert_agrees_with_the_commands(svm, page, "species")


def test_regression(svm, open_page):
    page = open_page(svm.sample("concrete", "test"), "--task regress --kernel rbf")
    page.get_by_role("spinbutton", name="age").fill("200")
    page.get_by_label("true value").fill("3")
    assert_agrees_with_the_commands(svm, page, "compressive_strength")


def test_one_class_lifted(svm, open_page):
    training = "--task one-class --kernel rbf --ignore label"
    page = open_page(svm.worked("ring"), training, "--lift --point 9,1")
    assert exact(page, "prediction") == ["outlier"]
    assert_agrees_with_the_commands(svm, page)


def test_the_tables_are_those_of_the_commands_and_a_row_can_be_tried(svm, open_page):
    data = svm.worked("outlier_near")
    page = open_page(data, "--scale standard")
    margin = svm.json("inspect-margin", "model.joblib")
    cells = page.locator("#weights td").all_inner_texts()
    expected = zip(["x1", "x2", "(bias)"], margin["weights"][0] + margin["bias"], strict=True)
    shown = dict(zip(cells[::3], map(float, cells[1::3]), strict=True))
    assert shown == pytest.approx(dict(expected), rel=1e-5)
    worst = max(svm.json("loss", "model.joblib", data)["samples"], key=lambda row: row["loss"])
    first = page.locator("#worst button").first
    assert first.inner_text() == str(worst["row"])
    first.click()
    assert float(*exact(page, "loss")) == pytest.approx(worst["loss"])


def test_a_slice_fades_once_the_point_leaves_it(svm, open_page):
    page = open_page(svm.sample("iris"), "", "--columns petal_length,petal_width")
    page.get_by_role("spinbutton", name="petal_width").fill("2")
    assert "left the slice" not in page.inner_text("#hint")
    page.get_by_role("spinbutton", name="sepal_width").fill("4")
    assert "left the slice" in page.inner_text("#hint")


def test_markup_in_names_stays_text(svm, open_page):
    names = ["<script>", "</script><b>$script", "<!--"]
    rows = "".join(f"{number},<i>{number % 2},{names[number % 3]}\n" for number in range(12))
    page = open_page(svm.file("<img src=x>,<u>,label\n" + rows))
    assert page.locator("script").count() == 2
    assert page.locator("img, b, i, u").count() == 0
    assert all(name in page.inner_text("#legend") for name in names)
    assert "<img src=x>" in page.inner_text("#controls")


def test_a_page_that_cannot_score_says_why_and_still_draws(svm, open_page):
    table = svm.file("review,label\n" + "very good,a\nvery bad,b\n" * 3)
    page = open_page(table, "--text review")
    assert "--text column" in page.inner_text("#hint")
    assert page.locator("#picture .ring").count() > 0
    assert "review:good" in page.inner_text("#weights")
