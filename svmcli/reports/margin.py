"""A model's hyperplanes and margin widths, in the file's own units."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from svmcli.kernels.features import Array
from svmcli.model.decision_rule import JOINT_SCHEMES
from svmcli.model.influence import feature_effects, stays_sparse
from svmcli.model.model import Model
from svmcli.table.labels import sort_classes

NOISE = 1e-9  # a term that moves a score by this share of the margin is shown as 0


@dataclass(frozen=True, eq=False)
class ShownWeights:
    """A linear model's functions for people to read: the solver's noise is 0."""

    features: Array  # positions; of a sparse table's millions, only those with a weight
    weights: Array  # functions x those features, in the file's units
    bias: Array
    scaled: Array
    scaled_bias: Array
    deviations: Array  # of those features in training; 1 where they are not known

    @staticmethod
    def of(model: Model) -> ShownWeights:
        machine, encoder = model.machine, model.encoder
        scaled = without_noise(model).machine.weights
        assert scaled is not None
        if stays_sparse(encoder):
            features = np.flatnonzero(scaled.any(axis=0))
            scaled = scaled[:, features]
        else:
            features = np.arange(scaled.shape[1])
        known = len(encoder.deviations)
        deviations = encoder.deviations[features] if known else np.ones(len(features))
        if len(encoder.magnitudes):
            weights = scaled / encoder.magnitudes[features]
            bias = machine.bias
        else:
            weights, bias = encoder.in_file_units(scaled, machine.bias)
        bias = np.where(np.abs(bias) < _noise(model), 0, bias)
        scaled_bias = np.where(np.abs(machine.bias) < _noise(model), 0, machine.bias)
        return ShownWeights(features, weights, bias, scaled, scaled_bias, deviations)

    def ranked(self, functions: slice = slice(None)) -> Array:
        """Positions in `features`, by effect: a large weight that few rows feel counts little."""
        return np.argsort(-feature_effects(self.scaled[functions], self.deviations), kind="stable")

    def names(self, model: Model, places: Array) -> list[str]:
        names = model.encoder.feature_names
        return [names[feature] for feature in self.features[places]]

    def table(self, model: Model, limit: int) -> tuple[list[str], list[list[Any]]]:
        """Header and rows: the features of largest effect, then the bias."""
        top = self.ranked()[:limit]
        header = model.function_names if len(self.bias) > 1 else ["weight"]
        values = np.vstack([self.weights.T[top], self.bias])
        if len(self.bias) == 1 and has_scaled_form(model):
            header.append("scaled")
            values = np.column_stack([values, np.append(self.scaled[0, top], self.scaled_bias)])
        names = [*self.names(model, top), "(bias)"]
        return ["feature", *header], [[name, *row] for name, row in zip(names, values, strict=True)]


def without_noise(model: Model) -> Model:
    """With 0 for each weight that is only the solver's rounding, so that nobody reads into it."""
    machine, encoder = model.machine, model.encoder
    if machine.weights is None:
        return model
    reach = max(
        machine.support.vectors.squared_norms().max(initial=1) ** 0.5,  # all that format 1 tells
        np.abs(encoder.means).max(initial=0) + encoder.deviations.max(initial=0),
    )
    least = _noise(model) / reach
    is_noise = (machine.weights != 0) & (-least < machine.weights) & (machine.weights < least)
    if not is_noise.any():
        return model
    return replace(model, machine=replace(machine, weights=np.where(is_noise, 0, machine.weights)))


def _noise(model: Model) -> float:
    rule = model.machine.rule
    unit = min(rule.delta, model.settings.C or 1)  # true weights shrink with a tiny C
    return NOISE * (rule.epsilon if rule.scheme == "regress" else unit)


def has_scaled_form(model: Model) -> bool:
    """Whether its weights differ between the file's units and the scaled columns."""
    return model.machine.weights is not None and model.encoder.scale not in ("none", "rank")


def describe(model: Model) -> dict[str, Any]:
    machine, certificate = model.machine, model.machine.certificate
    weights, bias = None, machine.bias
    if machine.weights is not None:
        weights, bias = model.encoder.in_file_units(machine.weights, machine.bias)
    scaled_widths = widths_of(model, machine.margin_norms)
    summary: dict[str, Any] = {
        "classes": list(sort_classes(model.schema.classes)),
        "positive": model.classes[1] if machine.rule.scheme == "binary" else None,
        "features": model.encoder.feature_names,
        "functions": model.function_names,
        "weights": weights,
        "weights_scaled": machine.weights,
        "bias": bias,
        "margin_width": margin_widths(model, np.arange(len(scaled_widths))),
        "margin_width_scaled": scaled_widths,
        "n_support": machine.support.count,
        "objective": certificate.objective,
        "gap": certificate.gap,
        "converged": certificate.converged,
        "solver": certificate.solver or None,
        "history": certificate.history,
        "settings": asdict(model.settings) | {"scale": model.encoder.scale},
    }
    if model.settings.cell_size:
        summary["cells"] = machine.n_cells
    if machine.relevance is not None:
        summary["relevance"] = dict(zip(model.schema.columns, column_relevance(model), strict=True))
    if model.calibration is not None:
        summary["threshold"] = model.calibration.threshold
    if model.origin is not None:
        summary["version"] = model.origin.version
        summary["training_files"] = [asdict(file) for file in model.origin.files]
    return summary


def column_relevance(model: Model) -> Array:
    """For each of the file's columns. Its levels or words count by how much each varies."""
    relevance, encoder = model.machine.relevance, model.encoder
    assert relevance is not None
    shares = encoder.deviations if len(encoder.deviations) else np.ones(len(relevance))
    totals = np.bincount(encoder.feature_columns, shares)
    return np.bincount(encoder.feature_columns, shares * relevance) / np.where(totals, totals, 1)


def margin_names(model: Model, margins: Array) -> list[str]:
    """What each of these margins separates."""
    classes = model.classes
    if model.machine.rule.scheme == "ovr":
        return [f"{classes[label]} | the rest" for label in margins]
    firsts, seconds = np.triu_indices(len(classes), 1)
    return [f"{classes[firsts[pair]]} | {classes[seconds[pair]]}" for pair in margins]


def margin_widths(model: Model, margins: Array) -> Array:
    """Those of a linear model are in the file's units."""
    machine = model.machine
    if machine.weights is None or not has_scaled_form(model) or not len(margins):
        return widths_of(model, machine.margin_norms[margins])
    weights, _ = model.encoder.in_file_units(machine.weights, machine.bias)
    if machine.rule.scheme not in JOINT_SCHEMES:
        return widths_of(model, np.sqrt(np.einsum("ij,ij->i", weights, weights))[margins])
    pairs = np.column_stack(np.triu_indices(len(weights), 1))[margins]
    batches = np.array_split(pairs, 1 + len(pairs) // len(weights))  # each as large as the weights
    norms = [np.linalg.norm(weights[each[:, 0]] - weights[each[:, 1]], axis=1) for each in batches]
    return widths_of(model, np.concatenate(norms))


def widths_of(model: Model, norms: Array) -> Array:
    if model.settings.task != "classify":
        return np.empty(0)
    with np.errstate(divide="ignore"):
        return 2 * model.machine.rule.delta / norms
