"""The interactive page, in headless Chromium."""

import os
import shutil
from pathlib import Path

import pandas as pd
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
    assert (set(requests), errors) == ({address}, [])


def exact(page, kind):
    return [cell.get_attribute("title") for cell in page.locator(f"dd.{kind}").all()]


def shown_row(page):
    """The controls' values by name."""
    script = """controls => controls.map(control =>
        [control.ariaLabel, control.selectedOptions?.[0].text ?? control.value])"""
    return dict(page.locator("#controls :is(select, [type=number])").evaluate_all(script))


def assert_agrees_with_the_commands(svm, page, target=None):
    row = shown_row(page)
    label = row.pop("true class", None) or row.pop("true value", None)
    row = {name: "" if value == "(gap)" else value for name, value in row.items()}
    row |= {target: label} if target else {}
    point = svm.file(",".join(row) + "\n" + ",".join(row.values()) + "\n", "point.csv")
    probabilities = list(map(float, exact(page, "probability")))
    flags = ["--scores", "--probability"] if probabilities else ["--scores"]
    (answer,) = svm.json("predict", "model.joblib", point, *flags)
    prediction = answer.pop("prediction")
    expected = [answer.pop(name) for name in list(answer) if name.startswith("p_")]
    assert probabilities == pytest.approx(expected[1:] if len(expected) == 2 else expected)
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
        "--kernel laplace --scale rank --learn-relevance --probability",
        "--kernel rbf --learn-relevance --cell-size 40",
        "--cell-size 100",
        "--scale rank --expand 2 --delta 2 --miss-cost Chinstrap=500",
    ],
)
def test_sliders_and_menus_move_the_point_of_a_mixed_table(svm, open_page, training):
    page = open_page(svm.sample("penguins"), training)
    before = exact(page, "score")
    page.get_by_role("slider", name="bill_length_mm").click(position={"x": 70, "y": 8})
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


def test_a_kernel_model_lists_the_relevances_of_inspect_margin(svm, open_page):
    page = open_page(svm.sample("iris"), "--kernel rbf --learn-relevance")
    cells = page.locator("#weights td").all_inner_texts()
    shown = dict(zip(cells[::2], map(float, cells[1::2]), strict=True))
    assert shown == pytest.approx(svm.json("inspect-margin", "model.joblib")["relevance"], rel=1e-5)


def test_a_slice_fades_once_the_point_leaves_it(svm, open_page):
    page = open_page(svm.sample("iris"), "", "--columns petal_length,petal_width")
    page.get_by_role("spinbutton", name="petal_width").fill("2")
    assert "left the slice" not in page.inner_text("figure")
    page.get_by_role("spinbutton", name="sepal_width").fill("4")
    assert "left the slice" in page.inner_text("figure")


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


def test_the_prediction_obeys_the_threshold(svm, open_page):
    page = open_page(svm.worked("two_clusters"), "--threshold 0.9", "--point 0,0")
    box, sides = page.get_by_role("spinbutton", name="x1"), set()
    for value in range(-6, 13, 3):
        box.fill(str(value))
        assert_agrees_with_the_commands(svm, page, "label")
        sides.add((float(*exact(page, "score")) > 0, float(*exact(page, "probability")) >= 0.9))
    assert (True, False) in sides


def test_it_says_what_it_shows(svm, open_page):
    page = open_page(svm.sample("penguins"), "--kernel rbf -C 3")
    assert "rbf kernel, C = 3" in page.title()
    assert "predicts species" in page.inner_text("#about")
    assert "trained on penguins.train.csv" in page.inner_text("#about")
    assert str(svm.data) not in Path("model.html").read_text()
    assert "your point" in page.inner_text("#legend") and "cross" in page.inner_text("#hint")


def test_a_row_shows_the_files_own_values_and_gaps(svm, open_page):
    table = "u,v,label\n0,,a\n0.3,7,b\n11.1,2,a\n19.7,5,b\n23.9,4,b\n"
    page = open_page(svm.file(table), "--scale standard")
    page.get_by_role("button", name="1", exact=True).click()
    assert shown_row(page) == {"true class": "a", "u": "0", "v": ""}
    assert_agrees_with_the_commands(svm, page, "label")


def test_an_emptied_box_is_a_gap_and_no_number_is_cut_short(svm, open_page):
    page = open_page(svm.sample("iris"), "--kernel rbf")
    box, at_the_median = page.get_by_role("spinbutton", name="petal_width"), exact(page, "score")
    box.fill("8.881784197001252e-16")
    assert box.evaluate("box => box.scrollWidth <= box.clientWidth")
    assert exact(page, "score") != at_the_median
    box.fill("")
    assert exact(page, "score") == at_the_median
    assert_agrees_with_the_commands(svm, page, "species")


def test_a_number_given_to_na_is_a_gap(svm, open_page):
    page = open_page(svm.sample("iris"), "--na -999")
    page.get_by_role("spinbutton", name="petal_width").fill("-999")
    assert_agrees_with_the_commands(svm, page, "species")


def test_after_going_back_the_answer_is_that_of_the_boxes(svm, open_page):
    page = open_page(svm.sample("iris"))
    page.get_by_role("spinbutton", name="petal_width").fill("2.4")
    page.goto("about:blank")
    page.go_back()
    assert_agrees_with_the_commands(svm, page, "species")


def test_the_cross_stays_in_sight_beyond_the_axis(svm, open_page):
    page = open_page(svm.sample("penguins"))
    page.get_by_role("spinbutton", name="bill_length_mm").fill("900")
    page.get_by_label("true class").select_option(label="Adelie")
    frame, (x, _) = page.locator("rect.frame").bounding_box(), centre(page.locator(".point"))
    assert x == pytest.approx(frame["x"], abs=2)
    assert "beyond the axis" in page.inner_text("figure")


def test_steps_suit_each_column(svm, open_page):
    rows = "".join(f"{1 + 14 * n},{2007 + n % 3},0.0{60 + n},{n % 2}\n" for n in range(27))
    page = open_page(svm.file("age,year,rate,label\n" + rows))
    limits = page.get_by_role("slider").evaluate_all("all => all.map(s => [s.min, s.max, s.step])")
    assert limits == [["1", "365", "1"], ["2007", "2009", "1"], ["0.06", "0.086", "0.001"]]
    rate = page.get_by_role("spinbutton", name="rate")
    rate.fill("0.085")
    rate.press("ArrowUp")
    assert rate.input_value() == "0.086"


def test_a_phone_shows_thirty_columns_and_long_class_names(svm, open_page):
    table = pd.read_csv(svm.sample("breast_cancer"))
    table["diagnosis"] = "A tumour that the laboratory found " + table["diagnosis"]
    table.to_csv("long.csv", index=False)
    page = open_page("long.csv")
    page.set_viewport_size({"width": 390, "height": 700})
    page.wait_for_function("() => document.querySelector('rect.frame').getBBox().width < 390")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#picture text").first.bounding_box()["height"] >= 12
    assert all(name in page.inner_text("#legend") for name in ("benign", "malignant"))
    loss = page.get_by_role("columnheader", name="loss").bounding_box()
    assert loss["x"] + loss["width"] <= 390
    assert page.locator("#worst td.words").first.bounding_box()["width"] >= 90
    page.keyboard.press("Tab")
    assert page.locator("#worst button:focus").count() == 1
    page.locator("#worst button").last.click()
    assert page.evaluate("scrollY") > 500
    assert page.locator("#answer").bounding_box()["y"] == 0
