"""Text columns as tf-idf, as in scikit-learn's TfidfVectorizer but with weighted rows."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array, Sparse

# Two characters or more. Unlike that of `re`, the \w of `regex` includes combining marks.
WORD = r"[\p{L}\p{N}_][\w\p{N}]+"


def make_counter(ngrams: int, whole_words: bool, vocabulary: Sequence[str] | None = None) -> Any:
    """Without `whole_words`, a word ends at a combining mark, as in models of format 1."""
    import regex
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(vocabulary=vocabulary, ngram_range=(1, ngrams), dtype=np.float64)
    if whole_words:
        words = regex.compile(WORD).findall
        counter.set_params(preprocessor=_folded, tokenizer=words, token_pattern=None)
    return counter


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.lower())


def learn_vocabulary(
    name: str, texts: Array, weights: Array, ngrams: int
) -> tuple[list[str], Array, Sparse]:
    """A column's words, sorted; the inverse document frequency of each; and its counts by row."""
    counter = make_counter(ngrams, whole_words=True)
    try:
        counts = counter.fit_transform(texts)
    except ValueError:
        raise SvmError(
            f"Column {name!r} holds no word of two or more letters. Leave --text out for it."
        ) from None
    documents = weights @ counts.sign()
    vocabulary = counter.get_feature_names_out()
    # Most runs of words occur in one row, and could only memorise it.
    is_run = np.array([" " in entry for entry in vocabulary])
    held = np.flatnonzero(documents > np.where(is_run, weights.min(), 0))
    idf = np.log((1 + weights.sum()) / (1 + documents[held])) + 1
    return vocabulary[held].tolist(), idf, counts[:, held]


def weigh_words(counted: Sequence[Sparse], idf: list[Array]) -> Sparse:
    """Each column's tf-idf, with rows of length 1, side by side."""
    from scipy.sparse import csr_array, hstack
    from sklearn.preprocessing import normalize

    blocks = []
    for counts, factors in zip(counted, idf, strict=True):
        counts.sort_indices()
        counts.data *= factors[counts.indices]
        blocks.append(normalize(counts, copy=False) if counts.nnz else counts)
    return csr_array(hstack(blocks, format="csr"))
