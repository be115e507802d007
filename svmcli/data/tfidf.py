"""Text columns as tf-idf, equal to scikit-learn's TfidfVectorizer but with weighted rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmcli.errors import SvmError
from svmcli.features import Floats, Sparse


def learn_terms(name: str, texts: NDArray[Any], weights: Floats | None) -> tuple[list[str], Floats]:
    """A column's words, sorted, and the inverse document frequency of each."""
    from sklearn.feature_extraction.text import CountVectorizer

    weights = np.ones(len(texts)) if weights is None else weights
    counter = CountVectorizer(binary=True, dtype=np.float64)
    try:
        documents = weights[weights > 0] @ counter.fit_transform(texts[weights > 0])
    except ValueError:
        raise SvmError(
            f"Column {name!r} holds no word of two or more letters. Leave --text out for it."
        ) from None
    idf = np.log((1 + weights.sum()) / (1 + documents)) + 1
    return counter.get_feature_names_out().tolist(), idf


def make_counter(terms: Sequence[str]) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(vocabulary=terms, dtype=np.float64)


def weigh_terms(texts: Sequence[NDArray[Any]], counters: list[Any], idf: list[Floats]) -> Sparse:
    """Each column's tf-idf, with rows of length 1, side by side."""
    from scipy.sparse import csr_array, hstack
    from sklearn.preprocessing import normalize

    blocks = []
    for column, counter, factors in zip(texts, counters, idf, strict=True):
        counts = counter.transform(column)
        counts.data *= factors[counts.indices]
        blocks.append(normalize(counts, copy=False) if len(column) else counts)
    return csr_array(hstack(blocks, format="csr"))
