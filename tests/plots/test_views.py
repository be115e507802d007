"""What a picture says must be true of the model."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from sklearn.metrics import average_precision_score, roc_auc_score

import svmcli
from svmcli.api.scoring import labelled_rows
from svmcli.plots import curves
from svmcli.plots.lift import lifted
from svmcli.plots.picture import Axis, short_names
from svmcli.plots.scene import MOST_DOTS, Scene
from svmcli.plots.views import best_view, objective_by_epoch, residual_view
from svmcli.table.dataset import Dataset
from svmcli.table.reader import read_point


def rows_of(model, source):
    return Dataset.concat(labelled_rows(model, source))


def scene_of(model, source, point=None):
    typed = point and read_point(point, model.schema)
    return Scene.of(model, rows_of(model, source), typed, svmcli.Control())


def points_of(picture, name):
    (xy,) = (line.xy for line in picture.lines if line.name == name)
    return xy[~np.isnan(xy[:, 0])]


def blobs(classes, rows=90):
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    xy = np.column_stack([np.cos(labels * 1.5), np.sin(labels * 1.5)]) * 2
    xy += rng.normal(size=xy.shape)
    return pd.DataFrame({"u": 100 * xy[:, 0] + 5000, "v": xy[:, 1], "label": labels})


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}, {"expand": 2}])
def test_boundary_and_margins_are_where_the_score_is_0_and_1(options):
    model = svmcli.train(blobs(2), **options).model
    picture = best_view(scene_of(model, blobs(2)))
    assert np.abs(model.decision_function(points_of(picture, "boundary"))).max() < 0.005
    scores = model.decision_function(points_of(picture, "margin"))
    assert set(scores.round(2)) == {-1, 1}


@pytest.mark.parametrize(
    "options",
    [
        {"multiclass": "weston-watkins"},
        {"multiclass": "ovo"},
        {"multiclass": "ovr"},
        {"kernel": "rbf", "cell_size": 50},
        {"miss_cost": {"1": 10}},
        {"kernel": "laplace", "scale": "rank", "learn_relevance": True},
    ],
)
def test_each_class_is_tinted_where_it_is_predicted(options):
    model = svmcli.train(blobs(4), **options).model
    picture = best_view(scene_of(model, blobs(4)))
    spots = blobs(4)[["u", "v"]].to_numpy()
    covers = [
        sum(Path(outline).contains_points(spots) for outline in area.outlines) % 2
        for area in picture.areas
    ]
    assert (np.argmax(covers, axis=0).astype(str) == model.predict(spots)).mean() > 0.98


def test_exactly_the_support_vectors_are_ringed_and_only_in_the_training_file():
    table = blobs(2)
    model = svmcli.train(table).model
    dots = best_view(scene_of(model, table)).dots
    margins = model.decision_function(dots.xy) * (2 * dots.group - 1)
    np.testing.assert_array_equal(dots.ringed, margins < 1 + 1e-6)

    def from_table(positions):
        return rows_of(model, table).take(model.machine.support.rows[positions] - 1)

    alone = best_view(Scene.of_support(model, from_table, None, svmcli.Control())).dots
    np.testing.assert_allclose(np.sort(alone.xy, axis=0), np.sort(dots.xy[dots.ringed], axis=0))
    other = best_view(scene_of(model, table[::-1].reset_index(drop=True)))
    assert not other.dots.ringed.any()
    assert "not the training rows" in other.caption


def test_more_columns_give_each_rows_score_in_its_classs_lane(svm):
    table = pd.read_csv(svm.sample("breast_cancer"))
    model = svmcli.train(table).model
    picture = best_view(scene_of(model, table))
    for lane, name in picture.y.ticks:
        drawn = picture.dots.xy[np.floor(picture.dots.xy[:, 1]) == lane, 0]
        expected = model.decision_function(table[table.iloc[:, -1] == name])
        np.testing.assert_allclose(np.sort(drawn), np.sort(expected))
    assert set(points_of(picture, "margin")[:, 0]) == {-1, 1}


def test_a_slice_passes_through_the_point_and_says_so(svm):
    model = svmcli.train(svm.sample("penguins")).model
    scene = scene_of(model, svm.sample("penguins"), "Dream,45,18,195,3700,male,2008")
    picture = best_view(scene, ("bill_depth_mm", "BILL_LENGTH_MM"))
    assert (picture.point.x, picture.point.y) == pytest.approx((18, 45))
    assert "body_mass_g = 3700" in picture.caption and "island = Dream" in picture.caption
    held = {"island": "Dream", "flipper_length_mm": 195, "body_mass_g": 3700, "sex": "male"}
    named = pd.DataFrame(
        {"bill_depth_mm": note.x, "bill_length_mm": note.y} for note in picture.notes
    )
    predicted = model.predict(named.assign(year=2008, **held))
    assert [note.text for note in picture.notes] == [f"[{name}]" for name in predicted] != []
    on_boundary = pd.DataFrame(
        points_of(picture, "boundary"), columns=[picture.x.label, picture.y.label]
    )
    ranked = np.sort(model.decision_function(on_boundary.assign(year=2008, **held)))
    assert (ranked[:, -1] - ranked[:, -2]).max() < 0.02


def test_regression_draws_the_prediction_and_its_tube():
    x = np.linspace(0, 6, 40)
    table = pd.DataFrame({"x": x, "height": np.sin(x)})
    model = svmcli.train(table, task="regress", kernel="rbf", epsilon=0.2).model
    picture = best_view(scene_of(model, table))
    tube = points_of(picture, "tube")
    np.testing.assert_allclose(np.abs(model.predict(tube[:, :1]) - tube[:, 1]), 0.2)


def test_lifting_raises_each_row_in_proportion_to_its_score(svm):
    model = svmcli.train(svm.worked("ring"), kernel="rbf").model
    scene = scene_of(model, svm.worked("ring"))
    stems = points_of(lifted(scene), "")[2:].reshape(-1, 2, 2)
    heights = (stems[:, 0] - stems[:, 1]) / model.decision_function(scene.rows.numbers)[:, None]
    assert heights[0, 1] > 0
    np.testing.assert_allclose(heights, [[0, heights[0, 1]]] * len(heights), atol=1e-9)


def test_a_large_table_is_sampled_without_losing_a_rare_class():
    table = blobs(2, 30_000)
    table.loc[:2, "label"] = 2
    picture = best_view(scene_of(svmcli.train(table.head(100)).model, table))
    assert MOST_DOTS <= len(picture.dots.xy) <= MOST_DOTS + 3
    assert (picture.dots.group == 2).sum() == 3
    assert "of the 30,000 rows" in picture.caption


def test_the_loss_curve_has_a_point_for_each_epoch():
    model = svmcli.train(blobs(2), backend="sgd", epochs=7).model
    curve = points_of(objective_by_epoch(model), "objective")
    assert curve[:, 0].tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert tuple(curve[:, 1]) == model.machine.certificate.history


@pytest.mark.parametrize("values", [[0, 0], [1.7e9, 1.7e9 + 2], [-3e-9, 1e-9], [0.1, 0.7], [1e90]])
def test_ticks_are_distinct_and_true(values):
    axis = Axis.around("", values)
    assert axis.low < min(values) <= max(values) < axis.high
    assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 9
    for place, text in axis.ticks:
        assert abs(float(text) - place) < 1e-3 * (axis.high - axis.low)


def test_the_boundary_is_at_the_threshold():
    model = svmcli.train(blobs(2), threshold=0.2).model
    boundary = points_of(best_view(scene_of(model, blobs(2))), "boundary")
    np.testing.assert_allclose(model.predict_proba(boundary)[:, 1], 0.2, atol=0.002)
    wider = blobs(2).assign(w=np.arange(90) % 7)
    model = svmcli.train(wider, threshold=0.2).model
    cut = points_of(best_view(scene_of(model, wider)), "boundary")[0, 0]
    assert model.probabilities(np.array([[cut]]))[0, 1] == pytest.approx(0.2)


def test_a_row_with_a_gap_is_not_drawn_at_the_median(svm):
    table = blobs(2)
    table.loc[:9, "v"] = np.nan
    table.to_csv("gaps.csv", index=False)
    model = svmcli.train("gaps.csv", kernel="rbf", C=0.01, scale="rank").model
    for scene in scene_of(model, table), Scene.of_support(model, None, None, svmcli.Control()):
        picture = best_view(scene)
        np.testing.assert_allclose(np.sort(picture.dots.xy[:, 1]), np.sort(table["v"][10:]))
        assert "Left out: 10 rows" in picture.caption


def test_a_slack_segment_runs_from_a_row_to_its_margin_in_proportion_to_its_loss():
    model = svmcli.train(blobs(2)).model
    segments = points_of(best_view(scene_of(model, blobs(2)), slack=True), "slack")
    starts, ends = segments[::2], segments[1::2]
    signs = 2 * blobs(2)["label"] - 1
    losses = np.sort(1 - signs * model.decision_function(blobs(2)))
    np.testing.assert_allclose(np.abs(model.decision_function(ends)), 1, atol=1e-6)
    lengths = np.linalg.norm((ends - starts) / model.encoder.spread, axis=1)
    np.testing.assert_allclose(np.sort(lengths) * model.machine.margin_norms, losses[losses > 1e-6])


def test_slack_in_lanes_ends_on_the_rows_own_margin():
    table = blobs(2).assign(w=np.arange(90) % 7)
    picture = best_view(scene_of(svmcli.train(table).model, table), slack=True)
    ends = points_of(picture, "slack")[1::2]
    np.testing.assert_allclose(ends[:, 0], 2 * np.floor(ends[:, 1]) - 1)


def test_residuals_are_actual_minus_predicted_and_slack_ends_on_the_tube():
    table = blobs(3)
    model = svmcli.train(table, task="regress", epsilon=0.2).model
    picture = residual_view(scene_of(model, table), slack=True)
    expected = table["label"] - model.predict(table)
    np.testing.assert_allclose(np.sort(picture.dots.xy[:, 1]), np.sort(expected))
    np.testing.assert_allclose(np.abs(points_of(picture, "slack")[1::2, 1]), 0.2)


def test_the_curves_have_scikit_learns_areas_and_mark_the_models_own_predictions():
    table = blobs(2, 200).round(0)  # so that scores tie
    model = svmcli.train(table, threshold=0.3).model
    data, truth = rows_of(model, table), table["label"] == 1
    scores, said = model.decision_function(table), model.predict(table) == "1"
    for view, area, mark in (
        (curves.roc, roc_auc_score, (said[~truth].mean(), said[truth].mean())),
        (
            curves.precision_recall,
            average_precision_score,
            (said[truth].mean(), truth[said].mean()),
        ),
    ):
        picture = view(model, data, svmcli.Control())
        x, y = points_of(picture, "").T
        assert np.trapezoid(y, x) == pytest.approx(area(truth, scores), abs=1e-4)
        assert f"{area(truth, scores):.3f}" in picture.groups[0].name
        assert tuple(*picture.dots.xy) == pytest.approx(mark)


@pytest.mark.parametrize("form", ["{}" + "x" * 40, "x" * 40 + "{}", "x" * 20 + "{}" + "x" * 20])
def test_long_names_stay_distinct(form):
    assert len(set(short_names([form.format(letter) for letter in "abc"]))) == 3
