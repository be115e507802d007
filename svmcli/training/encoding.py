"""From the typed rows in a store to examples, and the encoder that was learnt on the way."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array, Features
from svmcli.runtime import Control
from svmcli.settings import Settings, Task
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.encoder import Encoder
from svmcli.table.learning import learn_and_encode, learn_encoder
from svmcli.training.classes import class_position, classes_to_fit, rows_that_count
from svmcli.training.examples import Examples, Totals
from svmcli.training.stores import MemoryStore, Store

SAMPLED_ROWS = 5000, 50_000  # of a stored table: at least, and at most


def prepare(store: Store, settings: Settings, control: Control) -> tuple[Encoder, Examples, Totals]:
    """All that is learnt before a fit. Also gives an `overview` of the store's examples."""
    encoder = encode(store, settings, control)
    sample, totals = overview(store, control)
    if settings.learn_relevance:
        from svmcli.training.relevance import with_relevance  # it loads Numba

        encoder, weigh = with_relevance(encoder, sample, settings, control)
        store.map(weigh)
        sample = store.chunk if isinstance(store, MemoryStore) else weigh(sample)
    return encoder, sample, totals


def encoded(data: Dataset, settings: Settings, control: Control) -> Examples:
    """Without relevance."""
    store = MemoryStore(data)
    encode(store, settings, control)
    return store.chunk


def encode(store: Store, settings: Settings, control: Control) -> Encoder:
    """Learn the encoder, and turn each chunk of the store into Examples.

    Rows of weight 0 have no say, not even in the scaling.
    """
    if settings.task == "one-class":
        _drop_labels(store, settings.normal)
    (totals,) = store.total(_class_totals)
    classes: tuple[str, ...] = ()
    if settings.task == "classify":
        classes = classes_to_fit(settings, store.schema.classes, totals)
        store.schema = replace(store.schema, classes=classes)
    if not totals.any():
        raise SvmError("No row has a weight above 0.")
    store.map(partial(rows_that_count, classes=classes))
    if isinstance(store, MemoryStore):  # it may hold text, whose words are counted only once
        encoder, features = learn_and_encode(store.chunk, settings, control)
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
        data = data.where(np.asarray(data.labels) == only)
    return replace(data, schema=schema, labels=None)


def _class_totals(data: Dataset) -> tuple[Array]:
    return (data.class_totals(),)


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
