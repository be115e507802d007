"""The flat views of a model, and the choice among them."""

from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError, UsageError
from svmcli.io.names import Names, listing, quoted
from svmcli.kernels.features import Array
from svmcli.model.model import Model
from svmcli.plots.picture import COLOURS, Axis, Line, Picture, Placing, shortened, strokes
from svmcli.plots.regions import Regions, cut_score, follows_probabilities
from svmcli.plots.scene import Scene
from svmcli.plots.slack import with_slack
from svmcli.settings import KERNELS_THAT_USE

CURVE_POINTS = 200
LANE_BINS = 60
LANE_HEIGHT = 0.7
LOWEST_PILE = 5  # rows: a smaller pile does not fill its lane
MOST_HELD_NAMED = 8


def best_view(scene: Scene, names: tuple[str, ...] = (), slack: bool = False) -> Picture:
    """The whole model where it fits on two axes, a slice through `names`, or else its scores."""
    regress = scene.model.settings.task == "regress"
    columns = axis_columns(scene, names)
    if columns:
        scene = scene.without_gaps(columns)
        picture = _curve(scene, *columns) if regress else _plane(scene, *columns)
    else:
        picture = _predicted_against_actual(scene) if regress else _score_lanes(scene)
    return with_slack(picture, scene) if slack else picture


def axis_columns(scene: Scene, names: tuple[str, ...]) -> tuple[int, ...]:
    """The named columns, or all of the model's if the axes can hold them, or else none."""
    wanted = 1 if scene.model.settings.task == "regress" else 2
    if names:
        return _positions(scene, names, wanted)
    if len(scene.columns) == len(scene.model.schema.columns) == wanted:
        return tuple(range(wanted))
    return ()


def residual_view(scene: Scene, slack: bool = False) -> Picture:
    if scene.model.settings.task != "regress":
        raise UsageError("--residuals needs a regression model. For classes, try --roc.")
    placing = Placing.of("score", "margin")
    epsilon = scene.model.machine.rule.epsilon
    across, up = scene.extent(placing)
    x = Axis.around(f"predicted {_target(scene)}", across)
    y = Axis.around("actual minus predicted", up, [-epsilon, epsilon])
    lines = _tube(scene, np.array([[x.low, 0], [x.high, 0]]))
    about = "Each dot is a row. A bend or a funnel in the dots is a pattern that the model misses."
    picture = _picture(scene, placing, "Residuals", x, y, lines, about, _about_tube(scene))
    return with_slack(picture, scene) if slack else picture


def objective_by_epoch(model: Model) -> Picture:
    history = np.array(model.machine.certificate.history)
    if not len(history):
        raise SvmError("Only a model trained with --backend sgd has a loss curve.")
    epochs = np.arange(1, len(history) + 1)
    return Picture(
        "Loss curve",
        Axis.around("epoch", epochs, [0], whole=True),
        Axis.around("objective", history, [0]),
        f"The objective, penalty plus C times the total loss, after each epoch of sgd: "
        f"{history[0]:.6g} after the first and {history[-1]:.6g} after the last.",
        (Line("objective", "solid", np.column_stack([epochs, history])),),
    )


def titled(picture: Picture, model: Model, title: str | None = None) -> Picture:
    """With the user's title, or else with the kernel and C after the view's name."""
    if title is not None:
        return replace(picture, title=title)
    settings = model.settings
    parts = [f"{settings.kernel} kernel"]
    if settings.hard_margin:
        parts.append("hard margin")
    if settings.has_cost:
        parts.append(f"C = {settings.C:.4g}")
    if settings.nu:
        parts.append(f"nu = {settings.nu:.4g}")
    if settings.kernel in KERNELS_THAT_USE["degree"]:
        parts.append(f"degree {settings.degree}")
    if settings.kernel in KERNELS_THAT_USE["gamma"]:
        parts.append(f"gamma = {settings.gamma:.3g}")
    if model.machine.cells is not None:
        parts.append(f"{len(model.machine.cells):,} cells")
    return replace(picture, title=f"{picture.title}: {', '.join(parts)}")


def _plane(scene: Scene, first: int, second: int) -> Picture:
    placing = Placing.of(first, second)
    across, up = scene.extent(placing)
    x, y = scene.axis(first, across), scene.axis(second, up)
    regions = Regions(scene, placing.columns, x, y)
    lines = (
        Line("boundary", "solid", regions.boundaries()),
        Line("margin", "dashed", regions.margins()),
    )
    if scene.model.settings.task == "one-class":
        title, caption = "Boundary", "Rows beyond the boundary are outliers."
    else:
        title = "Boundary and margin"
        caption = "A row has no loss once it is past the margin on its own class's side."
    title, about_slice = _sliced(scene, placing, title)
    if scene.model.machine.cells is not None:
        caption += " Each cell has its own fit, so the lines jump where two cells meet."
    sentences = about_slice, caption, _about_operating_point(scene.model)
    picture = _picture(scene, placing, title, x, y, lines, *sentences)
    # Regions need names where neither their tint nor their rows tell them apart.
    named = about_slice or len(scene.groups) > len(COLOURS) or not len(lines[0].xy)
    return replace(picture, areas=regions.areas(), notes=regions.names() if named else ())


def _score_lanes(scene: Scene) -> Picture:
    """A lane for each class, in which its rows pile up like a histogram."""
    model, rule = scene.model, scene.model.machine.rule
    if rule.n_functions > 1:
        placing = Placing.of("margin", "label")
        label = "lead over the closest rival class"
        cuts = [0.0]
        edges = [] if rule.scheme == "ovr" else [rule.delta]
        caption = "Left of the boundary, a rival class has a better score than the row's own."
        if follows_probabilities(model):
            caption += " Predictions follow the probabilities, so they can differ from that."
    else:
        placing, label = Placing.of("score", "label"), "score"
        cut = cut_score(model)
        cuts = [] if cut is None else [cut]
        edges = [] if rule.scheme == "one-class" else [-1, 1]
        caption = f"Right of the boundary, the model says {scene.groups[1].name}. "
        caption += _about_operating_point(model)
    x = Axis.around(label, scene.extent(placing)[0], [*cuts, *edges])
    lanes = tuple((float(lane), group.name) for lane, group in enumerate(scene.groups))
    y = Axis("", -0.25, len(lanes) - 0.1, lanes)

    def upright(places: list[float]) -> Array:
        return strokes([np.array([[place, y.low], [place, y.high]]) for place in places])

    lines = (Line("boundary", "solid", upright(cuts)), Line("margin", "dashed", upright(edges)))
    about = "Each dot is a row, scored on all columns; rows of a class with like scores pile up."
    picture = _picture(scene, placing, "Scores of each class", x, y, lines, about, caption.strip())
    bins = ((picture.dots.xy[:, 0] - x.low) / (x.high - x.low) * LANE_BINS).astype(int)
    for lane in np.unique(picture.dots.group):
        members = np.flatnonzero(picture.dots.group == lane)
        ranks = _ranks_among_equals(bins[members])
        picture.dots.xy[members, 1] += LANE_HEIGHT * ranks / max(ranks.max(), LOWEST_PILE)
    return picture


def _curve(scene: Scene, column: int) -> Picture:
    placing = Placing.of(column, "label")
    across, up = scene.extent(placing)
    x = scene.axis(column, across)
    steps = x.steps(CURVE_POINTS)[:, None]
    lines = _tube(scene, np.hstack([steps, scene.scores_at(placing.columns, steps)]))
    y = Axis.around(_target(scene), up, lines[0].xy[:, 1])
    title, about_slice = _sliced(scene, placing, "Prediction and tube")
    return _picture(scene, placing, title, x, y, lines, about_slice, _about_tube(scene))


def _predicted_against_actual(scene: Scene) -> Picture:
    placing = Placing.of("score", "label")
    extent = scene.extent(placing)
    x, y = (Axis.around(f"{kind} {_target(scene)}", extent) for kind in ("predicted", "actual"))
    lines = _tube(scene, np.column_stack([x.steps(CURVE_POINTS)] * 2))
    about = "Each dot is a row, predicted from all columns; on the line it is exactly right."
    title = "Actual against predicted"
    return _picture(scene, placing, title, x, y, lines, about, _about_tube(scene))


def _picture(
    scene: Scene,
    placing: Placing,
    title: str,
    x: Axis,
    y: Axis,
    lines: tuple[Line, ...],
    *sentences: str,
) -> Picture:
    return Picture(
        title,
        x,
        y,
        " ".join(filter(None, (*sentences, scene.about_rows))),
        tuple(line for line in lines if len(line.xy)),
        scene.groups,
        scene.dots(placing),
        point=scene.mark(placing),
        placing=placing,
    )


def _positions(scene: Scene, names: tuple[str, ...], wanted: int) -> tuple[int, ...]:
    if scene.model.schema.text or len(scene.columns) < wanted:
        raise UsageError(
            "--columns needs a table with enough numeric columns and no text. Leave it out."
        )
    numeric = Names(scene.columns, "the model")
    found = [column for name in names if (column := numeric.find(name)) is not None]
    for name in names:
        if name not in numeric:
            raise UsageError(
                f"--columns: {quoted(name)} is not a numeric column. "
                f"Choose from {listing(scene.columns, 20)}."
            )
    if not len(found) == len(set(found)) == wanted:
        count = "one column" if wanted == 1 else "two different columns"
        example = ",".join(scene.columns[:wanted])
        raise UsageError(f"For this model --columns takes {count}, such as --columns {example}")
    return tuple(found)


def _sliced(scene: Scene, placing: Placing, title: str) -> tuple[str, str]:
    """The title, and a warning if the model has columns that the axes do not show."""
    schema, anchor = scene.model.schema, scene.anchor
    numbers = enumerate(zip(scene.columns, anchor.numbers[0], strict=True))
    held = [
        (name, "(gap)" if np.isnan(value) else f"{value:.6g}")
        for at, (name, value) in numbers
        if at not in placing.columns
    ]
    for name, levels, code in zip(schema.categorical, schema.levels, anchor.codes[0], strict=True):
        held.append((name, "(unseen)" if code < 0 else levels[code] or "(gap)"))
    if not held:
        return title, ""
    where = ", ".join(f"{shortened(name)} = {shortened(value)}" for name, value in held)
    if len(held) > MOST_HELD_NAMED:
        kind = "the point's" if scene.point else "their typical"
        where = f"the other {len(held):,} columns have {kind} values"
    return f"{title} in one slice", (
        f"The lines hold only where {where}. The rows have other values there, "
        "so a row's side of a line need not be the model's answer for it."
    )


def _about_operating_point(model: Model) -> str:
    if not follows_probabilities(model):
        return ""
    threshold = model.require_calibration().threshold
    if threshold is None:
        return "The boundaries follow the probabilities, and the margins follow the scores."
    return f"The boundary is where the probability is {threshold:.3g}, whatever the score there."


def _tube(scene: Scene, middle: Array) -> tuple[Line, ...]:
    reach = np.array([0, scene.model.machine.rule.epsilon])
    walls = strokes([middle - reach, middle + reach])
    return Line("prediction", "solid", middle), Line("tube", "dashed", walls)


def _about_tube(scene: Scene) -> str:
    return f"A row within the tube, epsilon = {scene.model.machine.rule.epsilon:.4g}, has no loss."


def _target(scene: Scene) -> str:
    return shortened(scene.model.schema.target or "target")


def _ranks_among_equals(values: Array) -> Array:
    """For each value, how many equal ones come before it."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty(len(values))
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks
