"""The LIBSVM sparse format: a label, then index:value for each cell that is not zero."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcli.errors import SvmError
from svmcli.io.cells import LARGEST, plain_numbers
from svmcli.io.csv.bulk import INTEGER
from svmcli.io.lines import Lines
from svmcli.io.names import quoted
from svmcli.kernels.features import Sparse

MAX_INDEX = 20_000_000
COMPILED_CHARACTERS = 2**24  # from this much text on, Numba repays the time of its import
LOOKAHEAD = 50  # lines that may hold a comment, or a label alone

_PAIRS = re.compile(r"\s*(?:[^\s:;]+\s+)?(?:qid:\d+\s+)?\d+:[-+.\deE]+(?:\s+\d+:\S+|\s*$|\s+#)")
_LABEL_ALONE = re.compile(r"\s*[-+.\deE]+\s*")
_PAIR = np.dtype([("index", INTEGER), ("value", np.float64)])


@dataclass(frozen=True)
class SparseBlock:
    """Column j of the matrix holds index j, whether the file counts from 0 or from 1."""

    name: str
    matrix: Sparse
    labels: list[str]
    lines: Sequence[int]

    def place(self, row: int) -> str:
        return f"{self.name}, line {self.lines[row]}"


@dataclass(frozen=True)
class SparseTable:
    name: str
    blocks: Iterator[SparseBlock]


def is_libsvm(lines: Lines, expected: bool) -> bool:
    """A label alone is a row of zeros if such a file is `expected`; else later lines decide."""
    for index in range(LOOKAHEAD):
        line = lines.line(index) or ""
        if _PAIRS.match(line):
            return True
        if _LABEL_ALONE.fullmatch(line):
            if expected or lines.live:
                return expected
        elif line.partition("#")[0].strip():
            break
    return False


def open_libsvm(lines: Lines, size: int) -> SparseTable:
    def blocks() -> Iterator[SparseBlock]:
        read = 0
        first = lines.number
        while text := lines.take():
            read += len(text)
            block = None
            if max(size, read) >= COMPILED_CHARACTERS:
                block = _scan(text, lines.name, range(first, lines.number))
            yield block or _parse(text, lines.name, first)
            first = lines.number

    return SparseTable(lines.name, blocks())


def _scan(text: str, name: str, lines: range) -> SparseBlock | None:
    """What `_parse` gives, several times faster, if nothing in the text is irregular."""
    from scipy.sparse import csr_array

    from svmcli.io.libsvm_scan import scan

    if not text.isascii() or "," in text:
        return None
    content = np.frombuffer(text.encode(), np.uint8)
    count = np.count_nonzero(content == ord(":"))
    spans = np.empty((len(lines), 2), np.int32)
    ends = np.zeros(len(lines) + 1, np.int32)
    indices = np.empty(count, np.int32)
    values = np.empty(count)
    unread = np.empty((count, 3), np.int32)
    if (skipped := scan(content, spans, ends, indices, values, unread)) < 0:
        return None
    positions, starts, stops = unread[:skipped].T.tolist()
    others = plain_numbers([text[start:stop] for start, stop in zip(starts, stops, strict=True)])
    if others is None or not (np.abs(others) <= LARGEST).all():
        return None
    values[positions] = others
    matrix = csr_array((values, indices, ends), (len(lines), indices.max(initial=0) + 1))
    if matrix.shape[1] > MAX_INDEX or not matrix.has_canonical_format:
        return None
    return SparseBlock(name, matrix, [text[start:stop] for start, stop in spans.tolist()], lines)


def _parse(text: str, name: str, first: int) -> SparseBlock:
    from scipy.sparse import csr_array

    labels, lines, pairs, ends = [], [], [], [0]
    for number, line in enumerate(text.split("\n"), first):
        if cells := line.partition("#")[0].split():
            labels.append("" if ":" in cells[0] else cells.pop(0))
            if cells and cells[0].startswith("qid:"):
                del cells[0]
            pairs += cells
            ends.append(len(pairs))
            lines.append(number)

    def refuse(position: Any, reason: str) -> SvmError:
        line = lines[np.searchsorted(ends, position, "right") - 1]
        return SvmError(f"{name}, line {line}: {quoted(pairs[position])} {reason}")

    if (table := _read_pairs(pairs)) is None:
        bad = next(position for position, pair in enumerate(pairs) if _read_pairs([pair]) is None)
        raise refuse(bad, "is not index:value with two numbers. Correct it.")
    indices, values = table["index"], table["value"].copy()
    if not (valid := (indices >= 0) & (indices <= MAX_INDEX) & (indices == indices.round())).all():
        reason = f"has no whole index from 0 to {MAX_INDEX:,}. Renumber the columns."
        raise refuse(valid.argmin(), reason)
    if not (valid := np.abs(values) <= LARGEST).all():
        raise refuse(valid.argmin(), f"has no value within ±{LARGEST:g}. Correct it.")
    indices = indices.astype(np.int32)
    shape = len(labels), int(indices.max(initial=0)) + 1
    matrix = csr_array((values, indices, np.array(ends, np.int32)), shape)
    if not matrix.has_canonical_format:
        keys = np.repeat(np.arange(len(labels)), np.diff(ends)) * shape[1] + indices
        order = keys.argsort(kind="stable")
        if len(repeats := order[1:][np.diff(keys[order]) == 0]):
            raise refuse(repeats[0], "repeats an index of its line. Keep one of the two.")
        matrix.sort_indices()
    if any("," in label for label in set(labels)):
        row = next(row for row, label in enumerate(labels) if "," in label)
        raise SvmError(f"{name}, line {lines[row]} has several labels. Give each row one.")
    return SparseBlock(name, matrix, labels, lines)


def _read_pairs(pairs: list[str]) -> Any:
    try:
        return np.loadtxt(pairs, _PAIR, delimiter=":", ndmin=1) if pairs else np.empty(0, _PAIR)
    except ValueError:
        return None


def shifted(matrix: Sparse, first: int, width: int) -> Sparse:
    """The `width` columns from index `first` on."""
    if matrix.shape[1] > first + width or (matrix.indices < first).any():
        matrix, first = matrix[:, first : first + width], 0
    arrays = matrix.data, matrix.indices - first, matrix.indptr
    return type(matrix)(arrays, (matrix.shape[0], width))
