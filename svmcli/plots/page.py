"""A picture as one self-contained web page, with a point that the reader can move."""

import base64
import hashlib
import json
import math
from dataclasses import fields, is_dataclass
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from svmcli.io.names import counted
from svmcli.kernels.features import Array
from svmcli.model.model import Model
from svmcli.model.portable import Portable, obstacle
from svmcli.plots.picture import Picture
from svmcli.plots.regions import follows_probabilities
from svmcli.plots.scene import Rows, Scene
from svmcli.reports.loss import LossReport, Objective
from svmcli.reports.margin import ShownWeights, column_relevance
from svmcli.table.dataset import Dataset

MOST_SLIDERS = 1000
MOST_NUMBERS = 5_000_000
LISTED = 15
FEWEST_STEPS = 100  # of a slider, unless its column is coarser


def render(picture: Picture, scene: Scene, data: Dataset | None, data_path: str | None) -> bytes:
    model = scene.model
    reason = obstacle(model, MOST_SLIDERS, MOST_NUMBERS)
    if not reason and model.schema.sparse_width and not len(model.encoder.center):
        reason = "sparse columns"
    content = {
        "picture": picture,
        "about": _about(model, data_path),
        "classes": model.classes,
        "probe": None if reason else _probe(scene),
        "obstacle": reason,
        "weights": _weights(model),
        "worst": None if data is None else _worst_rows(scene, data, with_values=not reason),
    }
    # With no "<" in it, no text of the user's can end the element that holds it.
    payload = json.dumps(content, default=_plain, separators=(",", ":")).replace("<", "\\u003c")
    script = "".join(_asset(name) for name in ("scoring.js", "drawing.js", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return (
        Template(_asset("page.html"))
        .substitute(payload=payload, script=script, digest=digest)
        .encode()
    )


def _asset(name: str) -> str:
    return (files("svmcli.plots") / "web" / name).read_text("utf-8")


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    array = np.asarray(value)
    return np.where(np.isnan(array), None, array).tolist()  # type: ignore[call-overload]


def _about(model: Model, data_path: str | None) -> str:
    """Files go by their names alone: the folders are nothing to whoever gets the page."""
    schema = model.schema
    if model.settings.task == "one-class":
        job = "finds outliers"
    else:
        job = f"predicts {schema.target or 'the label'}"
    text = f"This support vector machine {job} from {counted(len(schema.columns), 'column')}."
    if model.origin is not None and model.origin.files:
        first, *others = model.origin.files
        more = f" and {counted(len(others), 'more file')}" if others else ""
        text += f" It was trained on {Path(first.path).name}{more}."
    if data_path not in (None, "-"):
        text += f" The rows shown are from {Path(str(data_path)).name}."
    return text


def _probe(scene: Scene) -> dict[str, Any]:
    """What the page needs to score a point, and where that point starts."""
    model, schema = scene.model, scene.model.schema
    start, portable = scene.anchor, Portable.of(model)
    nonzero = [(np.flatnonzero(column), column[column != 0]) for column in portable.matrix.T]
    columns = zip(scene.rows.numbers.T, portable.scaling.medians, strict=True)
    return {
        "model": _plain(portable) | {"matrix": nonzero},
        "kernel": model.machine.kernel,
        "rule": model.machine.rule,
        "calibration": model.calibration if follows_probabilities(model) else None,
        "functions": model.function_names,
        "categorical": schema.categorical,
        "levels": schema.levels,
        "sliders": [_slider(values, median) for values, median in columns],
        "label_step": _slider(scene.rows.labels, 0.0)["step"],
        "typed": scene.point is not None,
        "numbers": start.numbers[0],
        "codes": start.codes[0],
    }


def _slider(values: Array, median: float) -> dict[str, float]:
    """It spans the values, in steps of a power of ten that are no finer than the values are."""
    values = values[~np.isnan(values)]
    low, high = (values.min(), values.max()) if len(values) else (median, median)
    span = high - low or abs(high) or 1
    decimals = -math.floor(math.log10(span / FEWEST_STEPS))
    while decimals > 0 and np.array_equal(values, values.round(decimals - 1)):
        decimals -= 1
    step = float(f"1e{-decimals}")
    # Rounded first, since 0.3 / 0.1 falls just short of 3.
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    return {"min": round(first * step, decimals), "max": round(last * step, decimals), "step": step}


def _weights(model: Model) -> dict[str, Any] | None:
    """A linear model's largest weights, or the columns that count most in a kernel."""
    machine, columns = model.machine, model.schema.columns
    if machine.weights is not None:
        header, rows = ShownWeights.of(model).table(model, LISTED)
        more = machine.weights.shape[1] + 1 - len(rows)  # the last row is the bias
        about = "Ranked by their effect over the training rows."
        return {"title": "Weights", "header": header, "rows": rows, "about": about, "more": more}
    if machine.relevance is None:
        return None
    relevance = column_relevance(model)
    rows = [[columns[at], relevance[at]] for at in np.argsort(-relevance)[:LISTED]]
    return {
        "title": "Relevance",
        "header": ["column", "relevance"],
        "rows": rows,
        "about": "How much each column counts in the kernel.",
        "more": len(columns) - len(rows),
    }


def _worst_rows(scene: Scene, data: Dataset, with_values: bool) -> dict[str, Any]:
    """Columns of `svm loss`, over all the data and not only the rows drawn."""
    model = scene.model
    worst = LossReport(Objective.of(model), model.score_chunks([data], scene.control)).worst(LISTED)
    for name in "loss", "margin":
        worst[name] = worst[name].round(12)  # a row on the margin shows 0, not 2e-16
    header = ["row", "loss", "label", "predicted", "margin"]
    table = {"header": header, "rows": list(zip(*(worst[name] for name in header), strict=True))}
    if not with_values:
        return table
    chosen = data.take(data.rows.searchsorted(np.asarray(worst["row"])))
    rows = Rows.of(model, chosen, scene.control)
    return table | {"numbers": rows.numbers, "codes": rows.codes, "labels": rows.labels}
