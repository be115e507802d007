"""Learning an encoder from training rows. A row of weight k > 0 counts as k copies of it."""

from dataclasses import replace
from functools import reduce
from itertools import compress
from operator import add

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array, Features, Sparse
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.table import statistics
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.drift import Profile
from svmcli.table.encoder import Encoder
from svmcli.table.statistics import Summary, Sweep
from svmcli.table.transforms import products, ranks, tfidf

SMALL_RANGE = 10  # `auto` leaves alone numbers within this of 0 ...
SMALL_DEVIATION = 0.25  # ... unless a column varies by less than this
DENSE_SHARE = 0.5  # a sparse matrix this full is faster dense, and hardly larger
RANKED_CELLS = 2**22  # a larger table's quantiles come from a sample
PROFILED_ROWS = 2000


def learn_encoder(schema: Schema, sweep: Sweep, settings: Settings) -> Encoder:
    """For numbers and categories. `sweep(f)` gives `f(rows)` for each chunk of the table."""
    summaries = list(sweep(Summary.of))
    summary = reduce(add, summaries)
    if not summary.total:
        raise SvmError("No row has a weight above 0.")
    medians = statistics.medians(sweep, summary, chunks=len(summaries))
    scale, center, spread = _scaling(summary.filled(medians), settings)
    held = zip(schema.levels, summary.levels, strict=True)
    schema = replace(schema, levels=tuple(tuple(compress(*pair)) for pair in held))
    encoder = Encoder(schema, scale, medians, center, spread, settings.expand)
    if scale == "rank":
        most = max(1000, RANKED_CELLS // (len(center) + 1))
        rows = statistics.sample_of(sweep, summary.rows, most)
        scores = np.where(summary.varies, encoder.standardised(rows.numbers), 0)
        knots, heights = ranks.learn_ranks(scores, rows.row_weights)
        encoder = replace(encoder, knots=knots, ranks=heights)
    sample = statistics.sample_of(sweep, summary.rows, PROFILED_ROWS)
    dense = encoder.dense_features(sample.numbers, sample.rows)
    shares = np.concatenate([np.empty(0), *summary.levels]) / summary.total
    shares = shares[shares > 0]
    return replace(
        encoder,
        means=np.append(sample.row_weights @ dense / sample.row_weights.sum(), shares),
        deviations=np.append(dense.std(axis=0), np.sqrt(np.abs(shares * (1 - shares)))),
        profile=None if schema.sparse_width else Profile.of(sample),
    )


def learn_and_encode(
    data: Dataset, settings: Settings, control: Control | None = None
) -> tuple[Encoder, Features]:
    """For a table in memory, which may also be sparse or hold text."""
    control = control or Control()
    word_counts: tuple[Sparse, ...] = ()
    if data.sparse is not None:
        encoder = _learn_sparse(data, settings, control)
    else:
        encoder = _learn_dense(data, settings)
    if data.texts:
        encoder, word_counts = _with_vocabulary(encoder, data, settings.ngrams)
    if encoder.expand > 1:
        products.require_room(len(data), encoder.products, control)
    features = encoder.encode(data, word_counts)
    # An array as long as the largest index could dwarf a small, very sparse table.
    if features.sparse is not None and features.width <= max(features.cells, 10**6):
        encoder = _with_sparse_moments(encoder, features.sparse)
    return encoder, features


def _learn_dense(data: Dataset, settings: Settings) -> Encoder:
    return learn_encoder(data.schema, lambda function: [function(data)], settings)


def _scaling(summary: Summary, settings: Settings) -> tuple[str, Array, Array]:
    """The kind of scaling, and each column's center and spread."""
    low, high, deviation, varies = summary.low, summary.high, summary.deviation, summary.varies
    largest, zeros = np.maximum(-low, high), np.zeros(len(low))
    scale: str = "none" if settings.kernel == "precomputed" else settings.scale
    if scale == "auto":
        even = (deviation >= SMALL_DEVIATION * (1 - 1e-9)) | ~varies
        scale = "none" if (even & (largest <= SMALL_RANGE)).all() else "standard"
    standard = np.where(varies, summary.mean, low), deviation
    center, spread = {
        "none": (zeros, zeros),
        "standard": standard,
        "rank": standard,
        "minmax": ((low + high) / 2, np.where(varies, (high - low) / 2, 0)),
    }[scale]
    return scale, center, np.where(spread > 0, spread, 1.0)


def _with_vocabulary(
    encoder: Encoder, data: Dataset, ngrams: int
) -> tuple[Encoder, tuple[Sparse, ...]]:
    """Also each column's word counts, which are too slow to make twice."""
    columns = zip(data.schema.text, data.texts, strict=True)
    learnt = (tfidf.learn_vocabulary(*column, data.row_weights, ngrams) for column in columns)
    vocabularies, idf, word_counts = zip(*learnt, strict=True)
    encoder = replace(
        encoder,
        vocabulary=tuple(word for words in vocabularies for word in words),
        vocabulary_sizes=np.array([len(words) for words in vocabularies], np.int64),
        idf=np.concatenate(idf),
        ngrams=ngrams,
    )
    return encoder, word_counts


def _learn_sparse(data: Dataset, settings: Settings, control: Control) -> Encoder:
    assert data.sparse is not None
    matrix = data.sparse
    cells = len(data) * data.sparse.shape[1]
    largest = max(matrix.data.max(initial=0), -matrix.data.min(initial=0))
    automatic = settings.scale == "auto" and settings.kernel != "precomputed"
    divide = automatic and largest > SMALL_RANGE
    centred = settings.scale not in ("auto", "none")
    better_dense = matrix.nnz >= DENSE_SHARE * cells and control.has_memory(32 * cells)
    if centred or settings.expand > 1 or better_dense:
        option = "--expand" if settings.expand > 1 else f"--scale {settings.scale}"
        control.require_memory(
            32 * cells,
            f"Filling in the zeros of this sparse table for {option}",
            "Use --scale auto without --expand, which keeps it sparse.",
        )
        dense = replace(data, numbers=data.sparse.toarray(), sparse=None)
        encoder = _learn_dense(dense, settings if centred else replace(settings, scale="none"))
        if not divide:
            return encoder
        spread = _magnitudes(matrix)
        sizes = np.array([spread[list(product)].prod() for product in encoder.products])
        means, deviations = encoder.means / sizes, encoder.deviations / sizes
        return replace(encoder, scale="maxabs", spread=spread, means=means, deviations=deviations)
    nothing = np.empty(0)
    encoder = Encoder(data.schema, "none", nothing, nothing, nothing)
    return replace(encoder, scale="maxabs", magnitudes=_magnitudes(matrix)) if divide else encoder


def _magnitudes(matrix: Sparse) -> Array:
    magnitudes = np.zeros(matrix.shape[1])
    np.maximum.at(magnitudes, matrix.indices, np.abs(matrix.data))
    magnitudes[magnitudes == 0] = 1
    return magnitudes


def _with_sparse_moments(encoder: Encoder, matrix: Sparse) -> Encoder:
    rows, width = matrix.shape
    means = np.bincount(matrix.indices, matrix.data, width) / rows
    squares = np.bincount(matrix.indices, matrix.data**2, width) / rows
    deviations = np.append(encoder.deviations, np.sqrt(np.maximum(squares - means**2, 0)))
    return replace(encoder, means=np.append(encoder.means, means), deviations=deviations)
