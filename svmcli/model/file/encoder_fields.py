"""The `encoder` of a model file, and the checks that its arrays agree."""

import math
import re

from svmcli.model.file.values import (
    ARRAY,
    FLAG,
    INTEGER,
    TEXT,
    TEXTS,
    held_as,
    list_of,
    optional,
    record,
    require,
    require_indices,
    require_numbers,
)
from svmcli.table.dataset import Schema
from svmcli.table.drift import Profile
from svmcli.table.encoder import Encoder
from svmcli.table.transforms.ranks import KNOTS

MOST_FEATURES = 2**31

SCHEMA = record(
    Schema,
    numeric=TEXTS,
    categorical=TEXTS,
    levels=list_of(TEXTS),
    text=TEXTS,
    sparse_width=INTEGER,
    target=optional(TEXT),
    classes=TEXTS,
    weight=optional(TEXT),
    header=TEXTS,
    signs=TEXTS,
    target_sign=TEXT,
    decimal=TEXT,
    first_index=INTEGER,
    gap_words=TEXTS,
)
ENCODER = record(
    Encoder,
    schema=SCHEMA,
    scale=TEXT,
    medians=ARRAY,
    center=ARRAY,
    spread=ARRAY,
    expand=INTEGER,
    magnitudes=ARRAY,
    terms=held_as("vocabulary", TEXTS),
    term_counts=held_as("vocabulary_sizes", ARRAY),
    idf=ARRAY,
    ngrams=INTEGER,
    whole_words=FLAG,
    knots=optional(ARRAY),
    ranks=optional(ARRAY),
    means=ARRAY,
    deviations=ARRAY,
    profile=optional(record(Profile, filled=ARRAY, smallest=ARRAY, largest=ARRAY)),
)


def check_encoder(encoder: Encoder) -> tuple[int, int, int, int]:
    """Returns the counts of dense features, categorical columns, indicators and sparse features."""
    schema, numbers = encoder.schema, len(encoder.center)
    require("scale", encoder.scale in ("none", "standard", "minmax", "rank", "maxabs"))
    if schema.sparse_width:
        require("columns", 0 < schema.sparse_width < MOST_FEATURES)
        require("columns", not (schema.numeric or schema.categorical or schema.text))
        require("columns", numbers in (0, schema.sparse_width))
    else:
        require("columns", numbers == len(schema.numeric) and bool(schema.columns))
        require("columns", len(set(schema.columns)) == len(schema.columns))
        # Columns selected from a LIBSVM file have no header, and are named by their indices.
        indexed = all(re.fullmatch(r"x\d{1,9}", name) for name in schema.columns)
        require("columns", set(schema.columns) <= set(schema.header) if schema.header else indexed)
    require("levels", len(schema.levels) == len(schema.categorical))
    require("signs", len(schema.signs) in (0, len(schema.numeric)))
    require("decimal mark", schema.decimal in (".", ","))
    for values in (encoder.medians, encoder.center, encoder.spread):
        require_numbers("scaling", values, numbers)
    require_numbers("scaling", encoder.magnitudes, encoder.magnitudes.size and schema.sparse_width)
    require("scaling", (encoder.spread > 0).all() and (encoder.magnitudes > 0).all())
    require("expansion", 1 <= encoder.expand <= 20)
    require_numbers("vocabulary", encoder.idf, len(encoder.vocabulary))
    require_indices(
        "vocabulary", encoder.vocabulary_sizes, len(encoder.vocabulary) + 1, len(schema.text)
    )
    require("vocabulary", encoder.vocabulary_sizes.sum() == len(encoder.vocabulary))
    dense = math.comb(numbers + encoder.expand, numbers) - 1
    sparse = len(encoder.vocabulary) + (0 if numbers else schema.sparse_width)
    levels = sum(map(len, schema.levels))
    require("ngrams", 1 <= encoder.ngrams <= 5)
    for table in (encoder.knots, encoder.ranks):
        require("ranks", (table is not None) == (encoder.scale == "rank"))
        if table is not None:
            require_numbers("ranks", table, numbers, KNOTS)
    for moments in (encoder.means, encoder.deviations):
        require_numbers("moments", moments, encoder.means.size and dense + levels + sparse)
    if profile := encoder.profile:
        require_numbers("profile", profile.filled, len(schema.columns))
        require_numbers("profile", profile.smallest, len(schema.numeric))
        require_numbers("profile", profile.largest, len(schema.numeric))
    return dense, len(schema.levels), levels, sparse
