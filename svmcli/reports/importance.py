"""Which columns a model leans on: how much worse it gets when each is shuffled."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from svmcli.errors import SvmError, UsageError, notices
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.influence import Mixer, column_effects, largest, linear_weights
from svmcli.model.model import Model
from svmcli.reports import metrics
from svmcli.runtime import Control
from svmcli.table.columns import column_names
from svmcli.table.dataset import Dataset

SHUFFLES = 5
MOST_COLUMNS = 200  # of more, only those with the largest weights are shuffled
FEWEST_ROWS, MOST_ROWS = 500, 20_000
MULTIPLICATIONS = 1.5e11  # what the sample of rows is sized for: some seconds
KERNEL_OVERHEAD = 30  # a kernel value costs this many multiplications beside its columns'
RANKING_COST = 1000  # and so many does ranking one score
MIXING_COST = 100  # and copying one number into a shuffled row
SATURATED_AUC = 0.99  # from here on, one column seldom moves it, and the loss tells more
WORDS = 20


def explain(model: Model, chunks: Iterable[Dataset], control: Control) -> dict[str, Any]:
    if model.settings.kernel == "precomputed":
        raise UsageError("`svm explain` needs the original columns, not a precomputed kernel.")
    random = np.random.default_rng(model.settings.seed)
    columns = _worth_shuffling(model)
    data = _sample(chunks, _affordable_rows(model, len(columns)), random)
    if len(data) < 2:
        raise SvmError("Shuffling a column needs at least two rows. Give a larger table.")
    features = model.encoder.encode(data)
    rule = model.machine.rule
    scores = model.score_rows(data, control)
    labels = np.ones(len(data), np.intp) if data.labels is None else data.labels
    metric = _telling_metric(rule, scores, labels)
    unshuffled = _measure(metric, rule, scores, labels)
    shuffled = np.empty((len(columns), SHUFFLES))
    mixer = Mixer(model.encoder)
    for shuffle in range(SHUFFLES):
        others = features.take(random.permutation(len(data)))
        for place, column in enumerate(columns):
            scores = model.machine.scores(mixer.mixed(features, others, column), control)
            shuffled[place, shuffle] = _measure(metric, rule, scores, labels)
            control.report(done=shuffle * len(columns) + place + 1, total=shuffled.size)
    names = column_names(model.schema, columns)
    changes = unshuffled - shuffled if metric == "auc" else shuffled - unshuffled
    with np.errstate(over="ignore", invalid="ignore"):  # a huge cell makes a huge loss
        importances = changes.mean(axis=1)
        spreads = changes.std(axis=1, ddof=1)
    return {
        "rows": len(data),
        "metric": metric,
        "unshuffled": unshuffled,
        "columns": [
            {
                "column": names[place],
                "importance": float(importances[place]),
                "spread": float(spreads[place]),
            }
            for place in np.argsort(-importances, kind="stable")
        ],
        "words": _top_words(model),
    }


def _telling_metric(rule: DecisionRule, scores: Array, labels: Array) -> str:
    """Classes are judged by AUC, which neither a rare class nor the threshold blunts."""
    if rule.scheme == "regress":
        return "rmse"
    auc = metrics.measure("auc", rule, scores, labels)
    # The one-class loss ignores labels, so it cannot tell which columns reveal the outliers.
    if auc is None or (auc >= SATURATED_AUC and rule.scheme != "one-class"):
        return "mean_loss"
    return "auc"


def _measure(metric: str, rule: DecisionRule, scores: Array, labels: Array) -> float:
    if metric == "mean_loss":
        return float(rule.losses(scores, labels).mean())
    value = metrics.measure(metric, rule, scores, labels)
    return np.nan if value is None else value


def _worth_shuffling(model: Model) -> Array:
    count = len(model.schema.columns)
    if count <= MOST_COLUMNS:
        return np.arange(count)
    notices.info(f"Shuffling the {MOST_COLUMNS} of {count:,} columns with the largest weights.")
    return largest(column_effects(model.encoder, model.machine), MOST_COLUMNS)


def _affordable_rows(model: Model, columns: int) -> int:
    """From the multiplications that it takes to score and rank one row."""
    machine, rule = model.machine, model.machine.rule
    vectors = machine.support.vectors
    if machine.weights is not None:
        cost = (vectors.dense.shape[1] + KERNEL_OVERHEAD) * rule.n_functions
    else:
        cost = (vectors.cells + KERNEL_OVERHEAD * len(vectors)) // machine.n_cells
    cost += RANKING_COST * (rule.n_functions + 1) + MIXING_COST * vectors.dense.shape[1]
    return int(np.clip(MULTIPLICATIONS / (SHUFFLES * columns * cost), FEWEST_ROWS, MOST_ROWS))


def _sample(chunks: Iterable[Dataset], size: int, random: np.random.Generator) -> Dataset:
    """Every row draws a lot, and the lowest lots are kept."""
    kept: list[Dataset] = []
    lots = np.empty(0)
    for chunk in chunks:
        lots = np.append(lots, random.random(len(chunk)))
        lowest = np.sort(lots.argsort()[:size])
        kept = [Dataset.concat([*kept, chunk]).take(lowest)]
        lots = lots[lowest]
    return kept[0]


def _top_words(model: Model) -> list[dict[str, Any]]:
    """For each text column and class, the words that speak most for that class."""
    encoder, rule = model.encoder, model.machine.rule
    if not encoder.vocabulary:
        return []
    first = -len(encoder.vocabulary)
    weights = linear_weights(model.machine).T[first:]
    owners = encoder.feature_columns[first:]
    lists = []
    for label, name in enumerate(model.classes or ("lower", "higher")):
        if rule.n_functions == 1:
            favour = weights[:, 0] if label == 1 else -weights[:, 0]
        else:
            favour = rule.own_scores(weights, np.full(len(weights), label))
        for column in np.unique(owners):
            top = largest(np.where(owners == column, favour, 0), WORDS)
            words = [encoder.vocabulary[word] for word in top]
            lists.append({"column": model.schema.columns[column], "label": name, "words": words})
    return lists
