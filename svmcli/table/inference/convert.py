"""From a block of cells to a draft: a Dataset whose levels and classes are the block's own."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.io.cells import LARGEST, Style, Words, gap_numbers, is_ambiguous, is_numeral, split_sign
from svmcli.io.libsvm import SparseBlock
from svmcli.io.names import Names, listing, quoted
from svmcli.io.table import Block, Split, Table
from svmcli.kernels.features import Array
from svmcli.table.dataset import Dataset
from svmcli.table.inference.decimals import UNCLEAR, decimal_of
from svmcli.table.inference.kinds import are_codes
from svmcli.table.inference.plan import Plan


class DoubtError(SvmError):
    """Later rows suggest that these columns are not what their first rows made them seem."""

    def __init__(self, message: str, columns: Sequence[str] = (), bad_cell: str = "") -> None:
        super().__init__(message)
        self.columns = columns
        self.bad_cell = bad_cell  # an error, if its column turns out to be plain numbers after all


def sparse_draft(block: SparseBlock, plan: Plan) -> Dataset:
    draft = Dataset.of_sparse(plan.schema, block.matrix)
    if plan.schema.target is None:
        return draft
    words = Words.of(block.labels)
    if not plan.regress:
        return _with_labels(draft, words)
    words = words.emptied(plan.schema.gap_words)
    targets = Style(".").read_all(words.values)[words.codes]
    if (bad := np.abs(targets) > LARGEST).any():
        row = int(bad.argmax())
        raise SvmError(f"{block.place(row)}: {quoted(block.labels[row])} is not a usable number.")
    return replace(draft, labels=targets)


def _with_labels(draft: Dataset, words: Words) -> Dataset:
    schema = replace(draft.schema, classes=tuple(words.values))
    return replace(draft, schema=schema, labels=words.codes.astype(np.intp))


class Converter:
    """Drafts the blocks of one table. `names` says where that table has the plan's columns."""

    def __init__(self, table: Table, names: Names, plan: Plan) -> None:
        self.table = table
        self.plan = plan
        self.names = names.names
        schema = plan.schema
        self.decimal = plan.decimal

        def find(wanted: Iterable[str | None], option: str = "") -> list[int]:
            return [names.require(name, option) for name in wanted if name is not None]

        self.categorical, self.texts = find(schema.categorical), find(schema.text)
        self.ids = find(plan.options.id, "--id")
        self.group = find([plan.options.group], "--group")
        self.weight = find([schema.weight])
        self.target = find([schema.target], "--target")
        # The matrix of a block holds the numeric features, then any weight, then any target.
        self.numeric = find(schema.numeric)
        self.signs = dict(zip(self.numeric, schema.signs, strict=False))
        self.numeric += self.weight
        self.textual = self.categorical + self.texts + self.ids + self.group
        if plan.regress:
            self.numeric += self.target
            self.signs |= dict.fromkeys(self.target, schema.target_sign)
        else:
            self.textual += self.target
        self.gap_numbers = gap_numbers(schema.gap_words)
        if sum(map(is_numeral, schema.gap_words)) > len(self.gap_numbers):
            self.textual += self.numeric  # --na inf is told from a bad cell only by its text
        # Each has its name in the first part, which another part may spell otherwise.
        self.provisional = dict(zip(find(plan.provisional), plan.provisional, strict=True))
        self.unsure_signs = dict(zip(find(plan.unsure_signs), plan.unsure_signs, strict=True))

    def draft(self, block: Block) -> Dataset:
        """Its rows are counted from the start of the block."""
        numbers, words = self._split(block)
        self._read_numbers(numbers, words)
        self._check(numbers, block)
        self._check_for_codes(block)
        schema = self.plan.schema
        width = len(self.plan.schema.numeric)
        codes = np.empty((len(numbers), len(self.categorical)), np.int32)
        levels = []
        for position, column in enumerate(self.categorical):
            clean = words[column].emptied(schema.gap_words).stripped()
            codes[:, position] = clean.codes
            levels.append(tuple(clean.values))
        draft = Dataset(
            replace(schema, levels=tuple(levels), decimal=self.decimal or "."),
            np.arange(1, len(numbers) + 1),
            numbers[:, :width],
            codes,
            tuple(words[column].cells() for column in self.texts),
            labels=numbers[:, -1].copy() if self.plan.regress and self.target else None,
            weights=self._weights(numbers[:, width], block) if self.weight else None,
            groups=words[self.group[0]].stripped().cells() if self.group else None,
            ids={self.names[column]: words[column].stripped().cells() for column in self.ids},
        )
        if self.target and not self.plan.regress:
            return _with_labels(draft, words[self.target[0]].stripped())
        return draft

    def _split(self, block: Block) -> Split:
        """Also settles the decimal mark, in the first block where it matters."""
        if self.decimal == ",":
            return block.split(self.numeric, self.textual + self.numeric)
        numbers, words = block.split(self.numeric, self.textual)
        if self.decimal or self.table.live:
            return numbers, words
        commas = any("," in "".join(words[j].values) for j in self.numeric if j in words)
        if commas or (self.table.delimiter == ";" and block.may_hold(".")):
            self.decimal = decimal_of(self.table, block, self.numeric)
        return self._split(block) if self.decimal == "," else (numbers, words)

    def _read_numbers(self, numbers: Array, words: dict[int, Words]) -> None:
        """Fills in the columns that are not plain numbers, and the user's own gaps."""
        if not (words or self.gap_numbers or "%" in self.signs.values()):
            return
        for position, column in enumerate(self.numeric):
            values = numbers[:, position]
            gap_words = () if column in self.weight else self.plan.schema.gap_words
            if column in words:
                cells = words[column].emptied(gap_words)
                values[:] = self._style(column).read_all(cells.values)[cells.codes]
            if gap_words and self.gap_numbers:
                values[np.isin(values, self.gap_numbers)] = np.nan
            if self.signs.get(column) == "%":
                self._warn_of_shares(column, values, words.get(column))

    def _style(self, column: int) -> Style:
        return Style(self.decimal, self.signs.get(column, ""))

    def _weights(self, weights: Array, block: Block) -> Array:
        if not (valid := weights >= 0).all():
            raise SvmError(
                f"{self._cell(block, int(valid.argmin()), self.weight[0])} is a negative or "
                "missing weight. Give each row a weight of 0 or more."
            )
        return weights.copy()

    def _check(self, numbers: Array, block: Block) -> None:
        if not (bad := np.abs(numbers) > LARGEST).any():
            return
        row, position = divmod(int(bad.argmax()), bad.shape[1])
        column = self.numeric[position]
        cell = block.text(column)[row]
        problem = _explain(cell, self._style(column))
        message = f"{self._cell(block, row, column)} {problem}"
        if column in self.provisional and "--decimal" not in problem:
            advice = "If the column is not one of numbers, use --categorical or --ignore."
            raise DoubtError(f"{message} {advice}", [self.provisional[column]], cell)
        if column in self.unsure_signs and split_sign(cell)[0]:
            raise DoubtError(message, [self.unsure_signs[column]], cell)
        raise SvmError(message)

    def _check_for_codes(self, block: Block) -> None:
        padded = block.padded(list(self.provisional))
        if codes := [self.provisional[j] for j in padded if are_codes(block.text(j))]:
            message = f"Later rows of {listing(codes)} have leading zeros."
            raise DoubtError(f"{message} Use --categorical or --numeric.", codes)

    def _warn_of_shares(self, column: int, numbers: Array, words: Words | None) -> None:
        if words:
            bare = np.array(["%" not in cell for cell in words.values], bool)
            numbers = numbers[bare[words.codes]]
        if ((numbers != 0) & (np.abs(numbers) < 1)).any():
            notices.warning(
                "Column %s is in percent, but some cells lack the sign: 0.5 counts as 0.5%%, "
                "not as 50%%.",
                quoted(self.names[column]),
            )

    def _cell(self, block: Block, row: int, column: int) -> str:
        cell = quoted(block.text(column)[row].strip())
        return f"{block.place(row)}, column {quoted(self.names[column])}: {cell}"


def _explain(cell: str, style: Style) -> str:
    sign, digits = split_sign(cell)
    if not is_numeral(cell):
        return "is not a number. Correct it, or if it means a gap, empty it or name it with --na."
    if not any(abs(Style(mark, sign).read(cell)) <= LARGEST for mark in ".,"):
        return f"is not a number within ±{LARGEST:g}. Correct it, or empty the cell."
    if abs(style.read(digits)) <= LARGEST:
        return f"has the sign {sign}, unlike the column's usual numbers. Write it in one unit."
    if is_ambiguous(digits):
        return UNCLEAR.format(mark="comma")
    return f"does not fit the decimal mark {style.decimal!r}. Correct it, or set --decimal."
