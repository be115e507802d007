"""`svm plot` in the terminal and as an image."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import svmcli
from svmcli.plots import terminal
from svmcli.plots.scene import Scene
from svmcli.plots.views import best_view

HOSTILE = 'a$\\frac$,"v\x1b[31m",label\n0,0,<script>\n0,1,<script>\n2,0,_$x^$\x07\n2,1,_$x^$\x07\n'


def svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iterfind(".//{*}text")]


def test_the_terminal_shows_each_row_on_its_side_of_the_boundary(svm):
    svm("train", svm.file("u,v,label\n-3,0,no\n-1,1,no\n1,1,yes\n3,2,yes\n"))
    text = svm("plot", "model.joblib", "data.csv", "--point", "2,1", terminal=True).stdout
    canvas = [line for line in text.splitlines() if line.endswith("│")]
    places = [max(line.find(glyph) for line in canvas) for glyph in "●○△X▲"]
    assert 0 < places[0] < places[1] < 40 < places[2] < places[3] < places[4]
    assert "X point: class yes, score 2" in text and "○△ support vector" in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    "data, training, plotting, title",
    [
        ("ring", "--kernel rbf", "--lift --point 1,1", "The score as a third dimension"),
        ("ring", "--task one-class --kernel rbf --ignore label", "", "Boundary"),
        ("two_clusters", "--backend sgd", "--loss-curve", "Loss curve"),
        ("iris.train", "--kernel rbf", "--point 5,3,4,1", "Scores of each class"),
        ("penguins.train", "", "--columns year,body_mass_g", "Boundary and margin in one slice"),
        ("concrete.test", "--task regress", "", "Actual against predicted"),
        ("concrete.test", "--task regress", "--columns age", "Prediction and tube in one slice"),
        ("outlier_near", "", "--slack", "Boundary and margin: linear kernel, C = 1"),
        ("ring", "--kernel poly --nu 0.3", "", "poly kernel, nu = 0.3, degree 3, gamma"),
        ("two_clusters", "--hard-margin", "", "linear kernel, hard margin"),
        ("two_clusters", "", "--title Lecture", "Lecture"),
    ],
)
def test_each_view_is_drawn_in_text_and_svg(svm, data, training, plotting, title):
    svm("train", svm.worked(data), *training.split())
    assert title in svm("plot", "model.joblib", *plotting.split()).stdout
    svm("plot", "model.joblib", svm.worked(data), *plotting.split(), "-o", "picture.svg")
    assert title in " ".join(svg_texts("picture.svg"))


@pytest.mark.parametrize(
    "data, training, view, title",
    [
        ("iris.train", "--ignore petal_width", "--roc", "ROC curve"),
        ("outlier_near", "", "--precision-recall", "Precision and recall"),
        ("concrete.test", "--task regress", "--residuals", "Residuals"),
    ],
)
def test_the_views_of_labelled_rows_in_text_and_pdf(svm, data, training, view, title):
    svm("train", svm.worked(data), *training.split())
    assert title in svm("plot", "model.joblib", svm.worked(data), view).stdout
    svm("plot", "model.joblib", svm.worked(data), view, "-o", "picture.pdf")
    assert Path("picture.pdf").read_bytes().startswith(b"%PDF")
    assert "MODEL DATA" in svm("plot", "model.joblib", view, code=2).stderr


def test_a_linear_model_takes_its_support_vectors_from_its_unchanged_training_file(svm):
    table = "u,v,label\n-3,0,no\n-1,1,no\n1,1,yes\n3,2,yes\n"
    svm("train", svm.file(table))
    assert "Only the 2 support vectors" in " ".join(svm("plot", "model.joblib").stdout.split())
    svm.file(table.replace("-1,1", "-2,1"))
    assert "svm plot MODEL DATA" in svm("plot", "model.joblib", code=1).stderr


@pytest.mark.parametrize(
    "table, options",
    [
        ("review,label\n" + "very good,a\nvery bad,b\n" * 3, "--text review"),
        ("k1,k2,label\n1,0,a\n0,1,b\n", "--kernel precomputed"),
        ("colour,label\n" + "red,a\nblue,b\n" * 3, ""),
        ("+1 1:1\n-1 5:1\n+1 2:1\n-1 9:1\n", ""),
    ],
)
def test_models_without_two_numeric_axes_show_their_scores(svm, table, options):
    svm("train", svm.file(table), *options.split())
    text = svm("plot", "model.joblib", "data.csv").stdout
    assert "Scores of each class" in text and "support vector" in text
    assert "--columns" in svm("plot", "model.joblib", "data.csv", "--columns", "a,b", code=2).stderr


def test_colour_leaves_the_terminals_own_background_and_ink(svm):
    model = svmcli.train(svm.worked("ring"), kernel="rbf").model
    picture = best_view(Scene.of_support(model, None, None, svmcli.Control()))
    codes = re.findall(r"\x1b\[([\d;]*)m", terminal.render(picture, 80, 24, colour=True))
    assert set(codes) - {"0", "39"} == {"38;2;0;114;178", "38;2;230;159;0"}


def test_a_png_holds_both_classes_colours(svm):
    svm("train", svm.worked("two_clusters"))
    svm("plot", "model.joblib", svm.worked("two_clusters"), "-o", "picture.PNG")
    pixels = (imread("picture.PNG")[..., :3] * 255).round()
    for colour in (0, 114, 178), (230, 159, 0):
        assert np.all(pixels == colour, axis=-1).sum() > 300


def test_names_stay_text(svm):
    svm("train", svm.file(HOSTILE))
    text = svm("plot", "model.joblib", "data.csv").stdout
    assert "v\\x1b[31m" in text and "\x1b" not in text and "\x07" not in text
    svm("plot", "model.joblib", "data.csv", "-o", "picture.svg")
    assert {"<script>", "a$\\frac$", "_$x^$\\x07"} <= set(svg_texts("picture.svg"))


@pytest.mark.parametrize(
    "options, code, message",
    [
        ("-o picture.gif", 2, ".png, .svg, .pdf or .html"),
        ("--columns petal_length", 2, "two different columns"),
        ("--columns petal_length,petal_length", 2, "two different columns"),
        ("--columns petal_length,colour", 2, "'colour' is not a numeric column"),
        ("--lift", 2, "two-class"),
        ("--loss-curve", 1, "--backend sgd"),
        ("--loss-curve --lift", 2, "cannot go with"),
        ("--roc --slack", 2, "--roc cannot go with --slack"),
        ("--slack --columns petal_length,petal_width", 2, "Omit --columns"),
    ],
)
def test_refusals_say_what_to_do(svm, options, code, message):
    svm("train", svm.sample("iris"))
    assert message in svm("plot", "model.joblib", *options.split(), code=code).stderr


def test_inputs_are_never_overwritten(svm):
    table = "u,v,label\n0,0,a\n1,1,b\n"
    svm("train", svm.file(table, "data.svg"), "-o", "model.png")
    for output in "data.svg", "model.png":
        assert "also the input" in svm("plot", "model.png", "data.*", "-o", output, code=1).stderr
    assert Path("data.svg").read_text() == table


def test_only_images_need_matplotlib(svm):
    svm("train", svm.worked("two_clusters"))
    python, flag, script = svm.command
    command = [python, flag, f"import sys; sys.modules['matplotlib'] = None; {script}"]
    drawn, refused = (
        subprocess.run([*command, "plot", "model.joblib", *more], capture_output=True, text=True)
        for more in ([], ["-o", "picture.png"])
    )
    assert "Boundary and margin" in drawn.stdout
    assert refused.returncode == 1 and "pip install matplotlib" in refused.stderr


def test_a_one_class_model_has_curves_once_the_normal_class_is_named(svm):
    data = svm.sample("iris")
    setosa = pd.read_csv(data).query("species == 'setosa'").to_csv(index=False)
    svm("train", svm.file(setosa), "--task", "one-class", "--ignore", "species")
    assert "--normal" in svm("plot", "model.joblib", data, "--roc", code=2).stderr
    drawn = svm("plot", "model.joblib", data, "--roc", "--target", "species", "--normal", "setosa")
    assert "Finding outlier among 120 rows" in drawn.stdout
