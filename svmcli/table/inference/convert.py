"""From a block of cells to a draft: a Dataset whose levels and classes are the block's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.io.cells import LARGEST, Style, Words, is_ambiguous, is_gap, is_numeral, split_sign
from svmcli.io.libsvm import SparseBlock
from svmcli.io.names import Names, listing, quoted
from svmcli.io.table import Block, Table
from svmcli.kernels.features import Array
from svmcli.table.dataset import Dataset
from svmcli.table.inference.kinds import are_codes
from svmcli.table.inference.plan import Plan, decimal_of


class DoubtError(SvmError):
    """Later rows suggest that these columns are not what their first rows made them seem."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns


class BadCellError(DoubtError):
    """A doubt that is an error if the column turns out to be numeric after all."""


def drafts(table: Table, names: Names, plan: Plan) -> Iterator[tuple[Dataset, Block]]:
    """Each block as a draft, its rows counted from the start of the table."""
    converter, done = _Converter(names, plan), 0
    for block in table.blocks():
        draft = converter.draft(block, done)
        undecided = table.delimiter == ";" and not (plan.decimal or table.live)
        if undecided and (draft.numbers % 1 > 0).any():  # the rows above held only whole numbers
            plan = replace(plan, decimal=decimal_of(replace(table, head=block), converter.numeric))
            converter = _Converter(names, plan)
            draft = converter.draft(block, done)
        done += len(draft)
        yield draft, block


def sparse_draft(block: SparseBlock, plan: Plan, done: int) -> Dataset:
    count = len(block.labels)
    rows, nothing = np.arange(done + 1, done + count + 1), np.empty((count, 0))
    draft = Dataset(plan.schema, rows, nothing, nothing.astype(np.int32), sparse=block.matrix)
    if plan.schema.target is None:
        return draft
    words = Words.of(block.labels)
    if not plan.regress:
        return _with_labels(draft, words)
    targets = Style(".").read_all(words.values)[words.codes]
    for row in np.flatnonzero(np.abs(targets) > LARGEST)[:1]:
        raise SvmError(f"{block.place(row)}: {quoted(block.labels[row])} is not a usable number.")
    return replace(draft, labels=targets)


def _with_labels(draft: Dataset, words: Words) -> Dataset:
    schema = replace(draft.schema, classes=tuple(words.values))
    return replace(draft, schema=schema, labels=words.codes.astype(np.intp))


class _Converter:
    def __init__(self, names: Names, plan: Plan) -> None:
        self.plan, self.names, schema = plan, names.names, plan.schema

        def find(name: str | None, option: str = "") -> list[int]:
            return [] if name is None else [names.require(name, option)]

        self.categorical = [names.require(name, "") for name in schema.categorical]
        self.texts = [names.require(name, "") for name in schema.text]
        self.ids = [names.require(name, "--id") for name in plan.options.id]
        self.group, self.weight = find(plan.options.group, "--group"), find(schema.weight)
        self.target = find(schema.target, "--target")
        self.numeric = [names.require(name, "") for name in schema.numeric]
        self.signs = dict(zip(self.numeric, schema.signs, strict=False))
        self.provisional = [names.require(name, "") for name in plan.provisional]
        self.numeric += self.weight
        self.textual = self.categorical + self.texts + self.ids + self.group
        if plan.regress:
            self.numeric += self.target
            self.signs |= dict.fromkeys(self.target, schema.target_sign)
        else:
            self.textual += self.target
        if plan.decimal == ",":
            self.textual += self.numeric

    def draft(self, block: Block, done: int) -> Dataset:
        numbers, words = block.split(self.numeric, self.textual)
        for position, column in enumerate(self.numeric):
            if column in words:
                values = self._style(column).read_all(words[column].values)
                numbers[:, position] = values[words[column].codes]
            if self.signs.get(column) == "%":
                self._warn_of_shares(column, numbers[:, position], words.get(column))
        self._check(numbers, block)
        self._check_for_codes(block)
        count, width = len(numbers), len(self.plan.schema.numeric)
        codes, levels = np.empty((count, len(self.categorical)), np.int32), []
        for position, column in enumerate(self.categorical):
            clean = Words.of(
                ["" if is_gap(cell) else cell.strip() for cell in words[column].values]
            )
            codes[:, position] = clean.codes[words[column].codes]
            levels.append(tuple(clean.values))
        draft = Dataset(
            replace(self.plan.schema, levels=tuple(levels)),
            np.arange(done + 1, done + count + 1),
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

    def _style(self, column: int) -> Style:
        return Style(self.plan.decimal, self.signs.get(column, ""))

    def _weights(self, weights: Array, block: Block) -> Array:
        for row in np.flatnonzero(~(weights >= 0))[:1]:
            problem = "is a negative or missing weight. Give each row a weight of 0 or more."
            raise SvmError(f"{self._cell(block, row, self.weight[0])} {problem}")
        return weights.copy()

    def _check(self, numbers: Array, block: Block) -> None:
        if (bad := np.abs(numbers) > LARGEST).any():
            row, position = divmod(int(bad.argmax()), bad.shape[1])
            column = self.numeric[position]
            problem = _explain(block.text(column)[row], self._style(column))
            message = f"{self._cell(block, row, column)} {problem}"
            if column not in self.provisional or "--decimal" in problem:
                raise SvmError(message)
            advice = "If the column is not one of numbers, use --categorical or --ignore."
            raise BadCellError(f"{message} {advice}", [self._planned(column)])

    def _check_for_codes(self, block: Block) -> None:
        padded = block.padded(self.provisional)
        if codes := [self._planned(j) for j in padded if are_codes(block.text(j))]:
            message = f"Later rows of {listing(codes)} have leading zeros."
            raise DoubtError(f"{message} Use --categorical or --numeric.", codes)

    def _planned(self, column: int) -> str:
        """The name in the first part, which another part may spell otherwise."""
        return self.plan.provisional[self.provisional.index(column)]

    def _warn_of_shares(self, column: int, numbers: Array, words: Words | None) -> None:
        if words:
            numbers = numbers[
                np.array(["%" not in cell for cell in words.values], bool)[words.codes]
            ]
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
        return "is not a number. Correct it, or empty the cell to make it a gap."
    if not any(abs(Style(mark, sign).read(cell)) <= LARGEST for mark in ".,"):
        return f"is not a number within ±{LARGEST:g}. Correct it, or empty the cell."
    if abs(style.read(digits)) <= LARGEST:
        return f"has the sign {sign}, unlike the column in training. Write it in one unit."
    if is_ambiguous(digits):
        return (
            "may have a decimal comma or a thousands comma. Use --decimal , or --decimal . to say."
        )
    return f"does not fit the decimal mark {style.decimal!r}. Correct it, or set --decimal."
