"""Text columns as tf-idf, equal to scikit-learn's TfidfVectorizer but with weighted rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmcli.errors import SvmError
from svmcli.kernels.features import Array, Sparse


def learn_terms(
    name: str, texts: NDArray[Any], weights: Array | None
) -> tuple[list[str], Array, Sparse]:
    """A column's words, sorted; the inverse document frequency of each; and its counts by row."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(dtype=np.float64)
    try:
        counts = counter.fit_transform(texts)
    except ValueError:
        raise SvmError(
            f"Column {name!r} holds no word of two or more letters. Leave --text out for it."
        ) from None
    weights = np.ones(len(texts)) if weights is None else weights
    documents = weights @ counts.sign()
    held = np.flatnonzero(documents)
    idf = np.log((1 + weights.sum()) / (1 + documents[held])) + 1
    return counter.get_feature_names_out()[held].tolist(), idf, counts[:, held]


def make_counter(terms: Sequence[str]) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(vocabulary=terms, dtype=np.float64)


def weigh_terms(counted: Sequence[Sparse], idf: list[Array]) -> Sparse:
    """Each column's tf-idf, with rows of length 1, side by side."""
    from scipy.sparse import csr_array, hstack
    from sklearn.preprocessing import normalize

    blocks = []
    for counts, factors in zip(counted, idf, strict=True):
        counts.sort_indices()
        counts.data *= factors[counts.indices]
        blocks.append(normalize(counts, copy=False) if counts.nnz else counts)
    return csr_array(hstack(blocks, format="csr"))
