"""A whole model as an ONNX graph in float64: gap filling, scaling, categories and decision."""

import json
from itertools import product

import numpy as np

from svmcli.errors import SvmError
from svmcli.io.cells import GAPS
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.model import Model
from svmcli.model.onnx.graph import DOUBLE, INT64, ML, STRING, Graph, Value
from svmcli.model.onnx.kernels import kernel_scores
from svmcli.model.portable import Portable, Scaling, obstacle
from svmcli.model.probability import LEAST_SLOPE, TIE_BREAK, Calibration

MOST_INPUTS = 50_000
MOST_NUMBERS = 200_000_000  # an ONNX file holds at most 2 GB


def to_onnx(model: Model) -> bytes:
    reason = obstacle(model, MOST_INPUTS, MOST_NUMBERS)
    if "prediction" in model.schema.columns:
        reason = "a column named 'prediction', which is the name of the output"
    if reason:
        raise SvmError(
            f"Cannot export a model with {reason}. Score it with `svm predict` or svmcli.load."
        )
    graph = Graph(model.schema.columns)
    portable = Portable.of(model)
    rule = model.machine.rule
    for name in model.schema.columns:
        graph.input(name, STRING if name in model.schema.categorical else DOUBLE)
    scores = _scores(graph, model, portable)
    if model.classes:
        if model.calibration is None:
            predicted = _best_scoring(graph, rule, scores)
        else:
            probabilities = _probabilities(graph, rule, scores, model.calibration)
            predicted = _at_operating_point(graph, probabilities, model.calibration)
        names = np.array(model.classes, object)
        graph.output("prediction", graph("Gather", names, predicted), STRING)
        graph.output("scores", scores, DOUBLE, rule.n_functions)
        if model.calibration is not None:
            graph.output("probabilities", probabilities, DOUBLE, rule.n_classes)
    else:
        graph.output("prediction", graph("Squeeze", scores, [1]), DOUBLE)
    names_of = {"classes": model.classes, "functions": model.function_names}
    return graph.serialise({key: json.dumps(names) for key, names in names_of.items()})


def _scores(graph: Graph, model: Model, portable: Portable) -> Value:
    schema = model.schema
    blocks = [_numbers(graph, portable.scaling)] if portable.scaling.names else []
    for name, levels in zip(schema.categorical, schema.levels, strict=True):
        blocks.append(_one_hot(graph, _codes(graph, name, levels, schema.gap_words), len(levels)))
    features = graph("Concat", *blocks, axis=1)
    if portable.vectors is None:
        return graph("Add", graph("MatMul", features, portable.matrix), portable.bias)
    return kernel_scores(graph, model.machine.kernel, features, portable)


def _numbers(graph: Graph, scaling: Scaling) -> Value:
    axis = graph.constant([1])
    raw = graph("Concat", *(graph("Unsqueeze", name, axis) for name in scaling.names), axis=1)
    is_gap = graph("IsNaN", raw)
    for number in scaling.gap_numbers:
        is_gap = graph("Or", is_gap, graph("Equal", raw, number))
    filled = graph("Where", is_gap, scaling.medians, raw)
    scaled = graph("Div", graph("Sub", filled, scaling.center), scaling.spread)
    if scaling.knots is not None and scaling.ranks is not None:
        scaled = _evened_out(graph, scaled, scaling.knots, scaling.ranks)
    blocks = [scaled]
    for degree in range(2, len(scaling.products[-1]) + 1):
        products = [columns for columns in scaling.products if len(columns) == degree]
        block, *factors = (graph("Gather", scaled, at, axis=1) for at in np.array(products).T)
        for factor in factors:
            block = graph("Mul", block, factor)
        blocks.append(block)
    return graph("Concat", *blocks, axis=1)


def _evened_out(graph: Graph, scaled: Value, knots: Array, ranks: Array) -> Value:
    """As `ranks.even_out`. A rank is the first one, plus a ramp between each two knots."""
    widths, rises = np.diff(knots), np.diff(ranks)
    slopes = np.divide(rises, widths, out=np.zeros(rises.shape), where=widths > 0)
    total = graph("Add", scaled, ranks[:, 0])
    for low, high, slope in zip(knots.T[:-1], knots.T[1:], slopes.T, strict=True):
        within = graph("Min", graph("Max", scaled, low), high)
        total = graph("Add", total, graph("Mul", graph("Sub", within, low), slope))
    return graph("Div", total, 2.0)


def _codes(graph: Graph, name: str, levels: tuple[str, ...], gap_words: tuple[str, ...]) -> Value:
    """A word of --na is always a gap. A usual one such as NA is a gap unless it is a level."""
    codes = {level: code for code, level in enumerate(levels)}
    gap = codes.get("", -1)
    for word in sorted(GAPS) if "" in codes else ():
        for letters in product(*zip(word, word.upper(), strict=True)):  # in every mix of cases
            codes.setdefault("".join(letters), gap)
    codes |= dict.fromkeys(gap_words, gap)
    return graph(
        "LabelEncoder",
        name,
        domain=ML,
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=-1,
    )


def _one_hot(graph: Graph, codes: Value, count: int) -> Value:
    is_level = graph("Equal", graph("Unsqueeze", codes, [1]), np.arange(count))
    return graph("Cast", is_level, to=DOUBLE)


def _best_scoring(graph: Graph, rule: DecisionRule, scores: Value) -> Value:
    """As `DecisionRule.predict`."""
    if rule.n_functions == 1:
        positive = graph("GreaterOrEqual", graph("Squeeze", scores, [1]), 0.0)
        return graph("Cast", positive, to=INT64)
    return graph("ArgMax", _class_scores(graph, rule, scores), axis=1, keepdims=0)


def _class_scores(graph: Graph, rule: DecisionRule, scores: Value) -> Value:
    """As `DecisionRule.class_scores`."""
    if rule.n_functions == 1:
        return graph("Mul", scores, [-0.5, 0.5])
    if rule.scheme != "ovo":
        return scores
    won = graph("Cast", graph("GreaterOrEqual", scores, 0.0), to=DOUBLE)  # by a pair's later class
    # A class starts with a vote against each later one, and loses it if that one wins.
    later = np.arange(rule.n_classes)[::-1].astype(float)
    votes = graph("Add", graph("ReduceSum", _duels(graph, rule, won), [2], keepdims=0), later)
    summed = graph("ReduceSum", _duels(graph, rule, scores), [2], keepdims=0)
    bound = graph("Mul", graph("Add", graph("Abs", summed), 1.0), 3.0)
    return graph("Add", votes, graph("Div", summed, bound))


def _duels(graph: Graph, rule: DecisionRule, scores: Value) -> Value:
    """As `DecisionRule.duels`."""
    functions, signs = rule.duel_table
    return graph("Mul", graph("Gather", scores, functions, axis=1), signs)


def _at_operating_point(graph: Graph, probabilities: Value, calibration: Calibration) -> Value:
    """As `Calibration.predict`."""
    if calibration.threshold is not None:
        positive = graph("Gather", probabilities, 1, axis=1)
        reached = graph("GreaterOrEqual", positive, float(calibration.threshold))
        return graph("Cast", reached, to=INT64)
    if calibration.miss_costs is not None:
        probabilities = graph("Mul", probabilities, calibration.miss_costs)
    return graph("ArgMax", probabilities, axis=1, keepdims=0)


def _probabilities(
    graph: Graph, rule: DecisionRule, scores: Value, calibration: Calibration
) -> Value:
    """As `Calibration.probabilities`."""
    if rule.scheme == "ovo":
        worst_duels = graph("ReduceMin", _duels(graph, rule, scores), axes=[2], keepdims=0)
        standings = graph("Div", worst_duels, 2.0)
    else:
        standings = graph("Div", _class_scores(graph, rule, scores), float(rule.delta))
    slopes, offsets = np.split(calibration.parameters, 2)
    logits = graph("Sub", offsets, graph("Mul", _behind_best(graph, standings), slopes))
    if calibration.capped:
        logits = _capped(graph, rule, scores, logits)
    return graph("Softmax", logits, axis=1)


def _capped(graph: Graph, rule: DecisionRule, scores: Value, logits: Value) -> Value:
    """In a model of format 1, no class overtakes the one with the best score."""
    behind = _behind_best(graph, _class_scores(graph, rule, scores))
    winners = graph("Unsqueeze", _best_scoring(graph, rule, scores), [1])
    is_winner = graph("Equal", winners, np.arange(rule.n_classes))
    own = graph("ReduceMax", graph("Where", is_winner, logits, -np.inf), axes=[1])
    rivals = graph("Min", logits, graph("Sub", own, graph("Mul", behind, LEAST_SLOPE)))
    return graph("Where", is_winner, graph("Add", own, TIE_BREAK), rivals)


def _behind_best(graph: Graph, values: Value) -> Value:
    """arcsinh(row maximum - values), by logarithm: ONNX Runtime has Asinh only in float32."""
    behind = graph("Sub", graph("ReduceMax", values, axes=[1]), values)
    root = graph("Sqrt", graph("Add", graph("Mul", behind, behind), 1.0))
    return graph("Log", graph("Add", behind, root))
