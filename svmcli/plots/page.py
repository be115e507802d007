"""A picture as one self-contained web page, with a point that the reader can move."""

import base64
import hashlib
import json
from dataclasses import fields, is_dataclass
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from svmcli.model.model import Model
from svmcli.model.portable import Portable, obstacle
from svmcli.plots.picture import Axis, Picture
from svmcli.plots.scene import Rows, Scene
from svmcli.reports.loss import LossReport, Objective
from svmcli.reports.margin import ShownWeights
from svmcli.table.dataset import Dataset

MOST_SLIDERS = 1000
MOST_NUMBERS = 5_000_000
LISTED = 15


def render(picture: Picture, scene: Scene, data: Dataset | None) -> bytes:
    model = scene.model
    reason = obstacle(model, MOST_SLIDERS, MOST_NUMBERS)
    if not reason and scene.rows.features.sparse is not None:
        reason = "sparse columns"
    content = {
        "picture": picture,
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


def _probe(scene: Scene) -> dict[str, Any]:
    """What the page needs to score a point, and where that point starts."""
    model, schema = scene.model, scene.model.schema
    start, portable = scene.anchor, Portable.of(model)
    nonzero = [(np.flatnonzero(column), column[column != 0]) for column in portable.matrix.T]
    ranges = [
        Axis.around("", column) for column in np.vstack([scene.rows.numbers, start.numbers]).T
    ]
    return {
        "model": _plain(portable) | {"matrix": nonzero},
        "kernel": model.machine.kernel,
        "rule": model.machine.rule,
        "functions": model.function_names,
        "categorical": schema.categorical,
        "levels": schema.levels,
        "ranges": [(axis.low, axis.high) for axis in ranges],
        "numbers": start.numbers[0],
        "codes": start.codes[0],
    }


def _weights(model: Model) -> dict[str, Any] | None:
    if model.machine.weights is None:
        return None
    header, rows = ShownWeights.of(model).table(model, LISTED)
    return {"header": header, "rows": rows, "more": model.machine.weights.shape[1] + 1 - len(rows)}


def _worst_rows(scene: Scene, data: Dataset, with_values: bool) -> dict[str, Any]:
    """Columns of `svm loss`, over all the data and not only the rows drawn."""
    model = scene.model
    worst = LossReport(Objective.of(model), model.score_chunks([data], scene.control)).worst(LISTED)
    worst["loss"] = worst["loss"].round(12)  # a row on the margin shows 0, not 2e-16
    header = ["row", "label", "predicted", "margin", "loss"]
    table = {"header": header, "rows": list(zip(*(worst[name] for name in header), strict=True))}
    if not with_values:
        return table
    chosen = data.take(data.rows.searchsorted(np.asarray(worst["row"])))
    rows = Rows.of(model, model.encoder.encode(chosen), chosen.labels, scene.control)
    return table | {"numbers": rows.numbers, "codes": rows.codes, "labels": rows.labels}
