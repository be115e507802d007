"""A whole model as an ONNX graph in float64: gap filling, scaling, categories and decision."""

import json
from itertools import product

import numpy as np

from svmcli.errors import SvmError
from svmcli.io.cells import GAPS
from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.model import Model
from svmcli.model.onnx_graph import DOUBLE, INT64, ML, STRING, Graph, Value
from svmcli.model.portable import Portable, obstacle
from svmcli.model.probability import LEAST_SLOPE, TIE_BREAK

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
    graph, portable, rule = Graph(model.schema.columns), Portable.of(model), model.machine.rule
    for name in model.schema.columns:
        graph.input(name, STRING if name in model.schema.categorical else DOUBLE)
    scores = _scores(graph, model, portable)
    if model.classes:
        predicted = _predicted(graph, rule, scores)
        names = np.array(model.classes, object)
        graph.output("prediction", graph("Gather", names, predicted), STRING)
        graph.output("scores", scores, DOUBLE, rule.n_functions)
        if model.calibration is not None:
            shares = _probabilities(graph, rule, scores, predicted, model.calibration)
            graph.output("probabilities", shares, DOUBLE, rule.n_classes)
    else:
        graph.output("prediction", graph("Squeeze", scores, [1]), DOUBLE)
    names_of = {"classes": model.classes, "functions": model.function_names}
    return graph.serialise({key: json.dumps(names) for key, names in names_of.items()})


def _scores(graph: Graph, model: Model, portable: Portable) -> Value:
    schema = model.schema
    blocks = [_numbers(graph, portable)] if portable.numeric else []
    for name, levels in zip(schema.categorical, schema.levels, strict=True):
        blocks.append(_one_hot(graph, _codes(graph, name, levels), len(levels)))
    terms = graph("Concat", *blocks, axis=1)
    if portable.vectors is not None:
        terms = _kernel_values(graph, model.machine.kernel, terms, portable.vectors)
    return graph("Add", graph("MatMul", terms, portable.matrix), portable.bias)


def _numbers(graph: Graph, portable: Portable) -> Value:
    axis = graph.constant([1])
    raw = graph("Concat", *(graph("Unsqueeze", name, axis) for name in portable.numeric), axis=1)
    filled = graph("Where", graph("IsNaN", raw), portable.medians, raw)
    scaled = graph("Div", graph("Sub", filled, portable.center), portable.spread)
    blocks = [scaled]
    for degree in range(2, len(portable.products[-1]) + 1):
        products = [columns for columns in portable.products if len(columns) == degree]
        block, *factors = (graph("Gather", scaled, at, axis=1) for at in np.array(products).T)
        for factor in factors:
            block = graph("Mul", block, factor)
        blocks.append(block)
    return graph("Concat", *blocks, axis=1)


def _codes(graph: Graph, name: str, levels: tuple[str, ...]) -> Value:
    codes = {level: code for code, level in enumerate(levels)}
    if "" in codes:
        cases = (product(*zip(gap, gap.upper(), strict=True)) for gap in sorted(GAPS))
        codes |= {"".join(letters): codes[""] for spellings in cases for letters in spellings}
    return graph(
        "LabelEncoder",
        name,
        domain=ML,
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=-1,
    )


def _one_hot(graph: Graph, codes: Value, count: int) -> Value:
    return graph(
        "Cast", graph("Equal", graph("Unsqueeze", codes, [1]), np.arange(count)), to=DOUBLE
    )


def _kernel_values(graph: Graph, kernel: Kernel, features: Value, vectors: Array) -> Value:
    # gamma goes into the constants: runtimes fuse a scalar factor into MatMul as a float32.
    gamma = float(kernel.gamma)
    if kernel.name != "rbf":
        argument = graph("Add", graph("MatMul", features, gamma * vectors.T), float(kernel.coef0))
        if kernel.name == "poly":
            return graph("Pow", argument, float(kernel.degree))
        return graph("Tanh", argument)
    origin = vectors.sum(axis=0) / max(len(vectors), 1)  # so that large offsets cost no digits
    features, vectors = graph("Sub", features, origin), vectors - origin
    own = graph("MatMul", graph("Mul", features, features), np.full((len(origin), 1), gamma))
    cross = graph("MatMul", features, 2 * gamma * vectors.T)
    exponent = graph("Sub", graph("Sub", cross, own), gamma * (vectors**2).sum(axis=1))
    return graph("Exp", exponent)


def _predicted(graph: Graph, rule: DecisionRule, scores: Value) -> Value:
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
    """As `DecisionRule.duels`, which reveals its table when each score is its function's number."""
    table = rule.duels(np.arange(1.0, rule.n_functions + 1)[None])[0]
    return graph(
        "Mul", graph("Gather", scores, np.abs(table).astype(int) - 1, axis=1), np.sign(table)
    )


def _probabilities(
    graph: Graph, rule: DecisionRule, scores: Value, predicted: Value, calibration: Array
) -> Value:
    """As `probability.probabilities`."""
    standings = _class_scores(graph, rule, scores)
    if rule.scheme == "ovo":
        worst_duels = graph("ReduceMin", _duels(graph, rule, scores), axes=[2], keepdims=0)
        strengths = graph("Div", worst_duels, 2.0)
    else:
        strengths = graph("Div", standings, float(rule.delta))
    slopes, offsets = np.split(calibration, 2)
    logits = graph("Sub", offsets, graph("Mul", _behind_best(graph, strengths), slopes))
    behind = _behind_best(graph, standings)
    is_predicted = graph("Equal", graph("Unsqueeze", predicted, [1]), np.arange(rule.n_classes))
    own = graph("ReduceMax", graph("Where", is_predicted, logits, -np.inf), axes=[1])
    rivals = graph("Min", logits, graph("Sub", own, graph("Mul", behind, LEAST_SLOPE)))
    lead = graph("Add", own, TIE_BREAK)
    return graph("Softmax", graph("Where", is_predicted, lead, rivals), axis=1)


def _behind_best(graph: Graph, values: Value) -> Value:
    """arcsinh(row maximum - values), by logarithm: ONNX Runtime has Asinh only in float32."""
    behind = graph("Sub", graph("ReduceMax", values, axes=[1]), values)
    root = graph("Sqrt", graph("Add", graph("Mul", behind, behind), 1.0))
    return graph("Log", graph("Add", behind, root))
