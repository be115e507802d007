"""A model's hyperplanes, margin widths and support vectors, in the file's own units."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.model.decision_rule import JOINT_SCHEMES
from svmcli.model.model import Model
from svmcli.reports.loss import LossReport, Objective
from svmcli.runtime import Control
from svmcli.table.dataset import Dataset
from svmcli.table.labels import sort_classes

NOISE = 1e-9  # a term that moves a score by this share of the margin is shown as 0
WIDE = 10_000  # a sparse row with more columns is given by its non-zero values


@dataclass(frozen=True, eq=False)
class ShownWeights:
    """A linear model's functions for people to read: the solver's noise is 0."""

    weights: Array  # functions x features, in the file's units
    bias: Array
    scaled: Array
    scaled_bias: Array

    @staticmethod
    def of(model: Model) -> "ShownWeights":
        machine, rule = model.machine, model.machine.rule
        assert machine.weights is not None
        unit = min(rule.delta, model.settings.C or 1)  # true weights shrink with a tiny C
        noise = NOISE * (rule.epsilon if rule.scheme == "regress" else unit)
        reach = machine.support.vectors.squared_norms().max(initial=1) ** 0.5
        scaled = np.where(np.abs(machine.weights) * reach < noise, 0, machine.weights)
        weights, bias = model.encoder.in_file_units(scaled, machine.bias)
        bias, scaled_bias = (np.where(np.abs(b) < noise, 0, b) for b in (bias, machine.bias))
        return ShownWeights(weights, bias, scaled, scaled_bias)

    def table(self, model: Model, limit: int) -> tuple[list[str], list[list[Any]]]:
        """Header and rows: the features of largest scaled weight, then the bias."""
        top = np.argsort(-np.linalg.norm(self.scaled, axis=0), kind="stable")[:limit]
        header = model.function_names if len(self.bias) > 1 else ["weight"]
        values = np.vstack([self.weights.T[top], self.bias])
        if len(self.bias) == 1 and model.encoder.scale != "none":
            header.append("scaled")
            values = np.column_stack([values, np.append(self.scaled[0, top], self.scaled_bias)])
        features = model.encoder.feature_names
        names = [*(features[column] for column in top), "(bias)"]
        return ["feature", *header], [[name, *row] for name, row in zip(names, values, strict=True)]


def describe(model: Model) -> dict[str, Any]:
    machine, certificate = model.machine, model.machine.certificate
    weights, bias, norms = None, machine.bias, machine.margin_norms
    if machine.weights is not None:
        weights, bias = model.encoder.in_file_units(machine.weights, machine.bias)
        norms = _norms(model, weights)
    return {
        "classes": list(sort_classes(model.schema.classes)),
        "positive": model.classes[1] if machine.rule.scheme == "binary" else None,
        "features": model.encoder.feature_names,
        "functions": model.function_names,
        "weights": weights,
        "weights_scaled": machine.weights,
        "bias": bias,
        "margin_width": _widths(model, norms),
        "margin_width_scaled": _widths(model, machine.margin_norms),
        "n_support": machine.support.count,
        "objective": certificate.objective,
        "gap": certificate.gap,
        "converged": certificate.converged,
        "history": certificate.history,
        "settings": asdict(model.settings) | {"scale": model.encoder.scale},
    }


def margin_names(model: Model) -> list[str]:
    """What each of the margin widths separates."""
    rule, classes = model.machine.rule, model.classes
    if rule.scheme == "ovr":
        return [f"{name} | the rest" for name in classes]
    return [f"{classes[i]} | {classes[j]}" for i, j in rule.pairs]


def support_vectors(model: Model, positions: Array) -> dict[str, Any]:
    """Columns for these of the support vectors. Values that the model did not keep are None."""
    support = model.machine.support
    labels, nothing = support.labels[positions], np.full(len(positions), None)
    if model.settings.task == "classify":
        labels = np.array(model.classes, object)[labels]
    kept = (positions < len(support.vectors)) & (model.settings.kernel != "precomputed")
    values = iter(_values(model, support.vectors.take(positions[kept])) if kept.any() else ())
    return {
        "row": support.rows[positions],
        "label": nothing if model.settings.task == "one-class" else labels,
        "alpha": nothing if support.alpha is None else support.alpha[positions],
        "values": [next(values) if known else None for known in kept],
    }


def has_wide_vectors(model: Model) -> bool:
    return model.schema.sparse_width > WIDE and model.machine.support.vectors.sparse is not None


def place_rows(
    model: Model, chunks: Iterable[Dataset], control: Control | None = None
) -> tuple[Model, dict[str, int]]:
    """How many rows fall in each place. Its training file gives a model all its vectors back."""
    support = model.machine.support
    lacking, found = len(support.vectors) < len(support.rows), []

    def noting_support() -> Iterator[Dataset]:
        for data in chunks:
            if lacking and (own := np.isin(data.rows, support.rows)).any():
                found.append(model.encoder.encode(data.take(np.flatnonzero(own))))
            yield data

    report = LossReport(Objective.of(model), model.score_chunks(noting_support(), control))
    places = report.totals()["status_counts"]
    if sum(map(len, found)) == len(support.rows) > 0:
        vectors = Features.stack(found)
        if same_rows(vectors.take(slice(len(support.vectors))), support.vectors):
            machine = replace(model.machine, support=replace(support, vectors=vectors))
            return replace(model, machine=machine), places
    return model, places


def _norms(model: Model, weights: Array) -> Array:
    if model.machine.rule.scheme not in JOINT_SCHEMES:
        return np.linalg.norm(weights, axis=1)
    return np.concatenate(
        [np.linalg.norm(weights[i + 1 :] - weights[i], axis=1) for i in range(len(weights))]
    )


def _widths(model: Model, norms: Array) -> Array:
    if model.settings.task != "classify":
        return np.empty(0)
    with np.errstate(divide="ignore"):
        return 2 * model.machine.rule.delta / norms


def _values(model: Model, vectors: Features) -> list[Any]:
    if not has_wide_vectors(model):
        return model.encoder.decode(vectors)
    assert vectors.sparse is not None
    magnitudes, names = model.encoder.magnitudes, model.schema.columns
    rows = (vectors.sparse.multiply(magnitudes) if len(magnitudes) else vectors.sparse).tolil()
    return [
        {names[column]: value for column, value in zip(columns, values, strict=True)}
        for columns, values in zip(rows.rows, rows.data, strict=True)
    ]


def same_rows(ours: Features, theirs: Features) -> bool:
    return (
        np.allclose(ours.dense, theirs.dense, rtol=1e-9, atol=1e-12)
        and np.array_equal(ours.codes, theirs.codes)
        and (ours.sparse is None or abs(ours.sparse - theirs.sparse).sum() < 1e-6)
    )
