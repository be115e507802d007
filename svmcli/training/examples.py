"""Rows ready for a fit, and the settings that depend on them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import compress
from operator import add
from typing import Any

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.kernels.features import Array, Features
from svmcli.kernels.gamma import usual_gamma
from svmcli.runtime import Control
from svmcli.settings import KERNELS_THAT_USE, Settings, Task
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.encoder import Encoder
from svmcli.table.labels import find_class
from svmcli.table.learning import learn_and_encode, learn_encoder
from svmcli.training.backends.abilities import default_scheme
from svmcli.training.stores import MemoryStore, Store

SAMPLED_ROWS = 5000, 50_000  # of a stored table: at least, and at most


@dataclass(frozen=True, eq=False)
class Examples:
    features: Features
    labels: Array | None  # positions in `classes`, or regression targets
    weights: Array | None  # all above 0
    rows: Array  # counted from 1
    classes: tuple[str, ...]  # empty unless classifying
    relevance: Array | None = None  # of each feature, once it is learnt

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def nbytes(self) -> int:
        """Roughly: eight for each stored value, and for each row's number, label and weight."""
        return 8 * (self.features.cells + 3 * len(self))

    def take(self, index: Array | slice) -> Examples:
        return replace(
            self,
            features=self.features.take(index),
            labels=None if self.labels is None else self.labels[index],
            weights=None if self.weights is None else self.weights[index],
            rows=self.rows[index],
        )

    @staticmethod
    def stack(chunks: list[Examples]) -> Examples:
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(chunk, name) for chunk in chunks])
            for name in ("labels", "weights", "rows")
            if getattr(chunks[0], name) is not None
        }
        features = Features.stack([chunk.features for chunk in chunks])
        return replace(chunks[0], features=features, **columns)


@dataclass(frozen=True, eq=False)
class Totals:
    """What a fit must know exactly of all the rows. It adds up over chunks."""

    rows: int
    weight: float
    classes: Array  # the weight of each; empty unless classifying
    mean: float = 0.0  # of the regression targets
    squares: float = 0.0  # of their deviations from it

    @staticmethod
    def of(examples: Examples) -> Totals:
        labels, weights = examples.labels, examples.row_weights
        totals = Totals(len(examples), float(weights.sum()), np.zeros(len(examples.classes)))
        if labels is None or not len(labels):
            return totals
        if examples.classes:
            return replace(totals, classes=np.bincount(labels, weights, len(examples.classes)))
        mean = float(np.average(labels, weights=weights))
        return replace(totals, mean=mean, squares=float(weights @ (labels - mean) ** 2))

    def __add__(self, other: Totals) -> Totals:
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1)
        squares = self.squares + other.squares + step**2 * self.weight * share
        classes = self.classes + other.classes
        return Totals(self.rows + other.rows, weight, classes, self.mean + step * share, squares)

    @property
    def deviation(self) -> float:
        return (self.squares / self.weight) ** 0.5 or 1.0


def resolve(settings: Settings, examples: Examples, totals: Totals | None = None) -> Settings:
    """The settings with everything chosen that was left open.

    Given the `totals` of a larger table, the examples are a sample of it.
    """
    totals = totals or Totals.of(examples)
    C, epsilon, nu = settings.C, settings.epsilon, settings.nu
    if settings.task == "regress":
        C = C or (1.0 if settings.loss == "squared-hinge" else totals.deviation)
        epsilon = 0.1 * totals.deviation if epsilon is None else epsilon
    elif settings.task == "one-class":
        nu = nu or 0.1
    gamma = settings.gamma
    if isinstance(gamma, str) and settings.kernel in KERNELS_THAT_USE["gamma"]:
        gamma = usual_gamma(settings, examples.features, examples.row_weights)
    # Without a constant, a polynomial has no terms of lower degree, so an even one is symmetric.
    coef0 = float(settings.kernel == "poly") if settings.coef0 is None else settings.coef0
    C = 1 / (2 * totals.weight * settings.lam) if settings.lam else float(C or 1)
    scheme = settings.multiclass or default_scheme(settings)
    return replace(
        settings,
        C=C,
        lam=None,
        loss=settings.loss or "hinge",
        epsilon=epsilon,
        nu=nu,
        gamma=gamma,
        coef0=coef0,
        multiclass=scheme if settings.task == "classify" else None,
    )


def class_weights(settings: Settings, classes: tuple[str, ...], totals: Array) -> Array:
    """One for each class, given the classes' summed row weights."""
    weights = np.ones(len(classes))
    if isinstance(settings.class_weight, dict):
        for name, weight in settings.class_weight.items():
            if weight or find_class(name, classes) is not None:  # weight 0 has removed it
                weights[class_position(name, classes, "--class-weight")] = weight
    elif settings.class_weight:
        np.divide(totals.sum() / np.count_nonzero(totals), totals, out=weights, where=totals > 0)
    return weights


def class_position(name: str, classes: tuple[str, ...], option: str) -> int:
    position = find_class(name, classes)
    if position is None:
        listed = ", ".join(map(repr, classes[:20]))
        raise SvmError(f"{option} names {name!r}, which is not a class. The classes are {listed}.")
    return position


def prepare(data: Dataset, settings: Settings) -> tuple[Encoder, Examples]:
    store = MemoryStore(data)
    return encode(store, settings), store.chunk


def encode(store: Store, settings: Settings) -> Encoder:
    """Learn the encoder, and turn each chunk of the store into Examples.

    Rows of weight 0 have no say, not even in the scaling.
    """
    if settings.task == "one-class":
        _drop_labels(store, settings.normal)
    (totals,) = store.total(_weight_by_class)
    classes: tuple[str, ...] = ()
    if settings.task == "classify":
        classes = classes_to_fit(settings, store.schema.classes, totals)
        store.schema = replace(store.schema, classes=classes)
    if not totals.any():
        raise SvmError("No row has a weight above 0.")
    store.map(partial(rows_that_count, classes=classes))
    if isinstance(store, MemoryStore):  # it may hold text, whose words are counted only once
        encoder, features = learn_and_encode(store.chunk, settings)
        store.map(partial(_examples, lambda _: features, settings.task))
    else:
        encoder = learn_encoder(store.schema, store.each, settings)
        store.map(partial(_examples, encoder.encode, settings.task))
    return encoder


def _drop_labels(store: Store, normal: str | None) -> None:
    """One class has no labels. If the table has some, they may tell which rows are normal."""
    schema, position = replace(store.schema, classes=()), None
    if normal is None:
        schema = replace(schema, target=None)
    else:
        position = class_position(normal, store.schema.classes, "--normal")
    store.schema = schema
    store.map(partial(_unlabelled, schema, position))


def _unlabelled(schema: Schema, only: int | None, data: Dataset) -> Dataset:
    if only is not None:
        data = data.take(np.flatnonzero(data.labels == only))
    return replace(data, schema=schema, labels=None)


def rows_that_count(data: Dataset, classes: tuple[str, ...]) -> Dataset:
    """The rows that take part in a fit to these classes, if any, labelled by them."""
    counted = np.ones(len(data), bool) if data.weights is None else data.weights > 0
    if classes:
        data = data.with_classes(classes)
        counted &= np.asarray(data.labels) >= 0
    return data if counted.all() else data.take(np.flatnonzero(counted))


def _weight_by_class(data: Dataset) -> tuple[Array]:
    """Rows without classes count as one class."""
    count = len(data.schema.classes)
    labels = data.labels if count and data.labels is not None else np.zeros(len(data), np.intp)
    return (np.bincount(labels, data.weights, count or 1).astype(float),)


def _examples(features_of: Callable[[Dataset], Features], task: Task, data: Dataset) -> Examples:
    classes = data.schema.classes if task == "classify" else ()
    return Examples(features_of(data), data.labels, data.weights, data.rows, classes)


def overview(store: Store, control: Control) -> tuple[Examples, Totals]:
    """A random sample of a store's examples, and the totals of all. In memory, it is all rows."""
    if isinstance(store, MemoryStore):
        return store.chunk, Totals.of(store.chunk)
    row_bytes = 8 * (len(store.schema.columns) + 3)
    wanted = np.clip(control.bytes_allowed // 20 // row_bytes, *SAMPLED_ROWS)
    samples, totals = zip(*store.each(partial(_sampled, wanted / store.rows)), strict=True)
    return Examples.stack(list(samples)), reduce(add, totals)


def _sampled(share: float, chunk: Examples) -> tuple[Examples, Totals]:
    random = np.random.default_rng(chunk.rows[:1])
    index = random.choice(len(chunk), math.ceil(min(share, 1) * len(chunk)), replace=False)
    return chunk.take(np.sort(index)), Totals.of(chunk)


def classes_to_fit(settings: Settings, classes: tuple[str, ...], totals: Array) -> tuple[str, ...]:
    """Those with any weight; of two, the positive one last."""
    for name in settings.class_weight if isinstance(settings.class_weight, dict) else ():
        class_position(name, classes, "--class-weight")
    counted = totals * class_weights(settings, classes, totals) > 0
    kept = tuple(compress(classes, counted))
    if len(kept) < 2:
        found = f"only {kept[0]!r}" if kept else "none"
        raise SvmError(
            f"Training needs at least two classes, but the rows that count have {found}. "
            "Check --target, or use --task one-class to find outliers."
        )
    for name in compress(classes, ~counted):
        notices.warning(f"Class {name!r} has weight 0, so the model will never predict it.")
    if settings.positive is None:
        return kept
    if len(kept) > 2:
        raise SvmError(f"--positive needs two classes, but there are {len(kept)}.")
    return kept if class_position(settings.positive, kept, "--positive") else kept[::-1]
