"""Recognising a CSV file's separator, title rows and header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from svmcli.errors import SvmError, UsageError
from svmcli.io.cells import is_gap, is_numeral
from svmcli.io.csv_rows import Layout, Record, TextBlock, cut, read_blocks
from svmcli.io.names import LABEL_NAMES, Names, assume_header, complete, counted, fold, listing
from svmcli.io.sources import Lines
from svmcli.io.table import Table, check_width
from svmcli.settings import ReadOptions
from svmcli.table.dataset import Schema

# In order of preference: a file whose lines agree on semicolons and on commas has decimal commas.
DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}
SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 2**17
SAMPLE_COLUMNS = 40
TITLE_LINES = 50
ROW_NAME_LINES = 20


@dataclass(frozen=True)
class Start:
    """How a file begins."""

    delimiter: str
    titles: int  # lines above the table
    header_lines: int
    header: tuple[str, ...]


def open_delimited(
    lines: Lines, options: ReadOptions, schema: Schema | None, size: int, keep_empty: bool
) -> Table:
    """Training goes by a sample of the rows. Scoring looks for the columns of the model."""
    delimiters = _allowed_delimiters(lines, options)
    if schema is None:
        start = _recognise(lines, delimiters, options.header)
    else:
        start = _find_columns(lines, delimiters, options.header, schema)
    notes = []
    if start.delimiter != "," and len(start.header) > 1 and not options.delimiter:
        notes.append(f"separated by {DELIMITERS.get(start.delimiter, start.delimiter)}s")
    if any(line.strip() for line in lines.peek(start.titles)):
        notes.append(f"{counted(start.titles, 'line')} above the table skipped")
    if not start.header_lines and options.header is None:
        notes.append("no header (use --header if the first row is one)")
    lines.skip(start.titles)
    quoted = "".join(lines.peek(1)).startswith('"')
    lines.skip(start.header_lines)
    header = start.header
    if start.header_lines and _has_row_names(lines, start, quoted):
        header = ("row.names", *header)
        notes.append("each row starts with its name, as R writes them")
    required = len(_clean(list(header))) or len(header)
    layout = Layout(lines.name, start.delimiter, len(header), required, size, keep_empty)
    blocks = read_blocks(lines, layout)
    head = next(blocks, None) or TextBlock("", lines, layout)
    return Table(lines.name, header, head, blocks, start.delimiter, lines.live, tuple(notes))


def _has_row_names(lines: Lines, start: Start, quoted: bool) -> bool:
    """R's write.table gives the column of row names no cell in the header."""
    sample = lines.peek(1 if lines.live else ROW_NAME_LINES)
    rows = [record for record, _, _ in _records(sample, start.delimiter)]
    if not rows or any(len(row) != len(start.header) + 1 or not row[-1].strip() for row in rows):
        return False
    names = [row[0] for row in rows]
    # Otherwise the extra cell may come from a separator within a value, or a name may be missing.
    counting = names == [str(number + 1) for number in range(len(names))]
    unquoted = start.delimiter == "\t" and (counting or not any(map(is_numeral, names)))
    return len(set(names)) == len(names) and ((quoted and sample[0][:1] == '"') or unquoted)


def _allowed_delimiters(lines: Lines, options: ReadOptions) -> list[str]:
    chosen = options.delimiter
    if declared := re.fullmatch(r'"?sep=([^"])"?[\t,; ]*', lines.peek(1)[0], re.IGNORECASE):
        lines.skip(1)
        chosen = chosen or declared[1]
    if not chosen:
        return list(DELIMITERS)
    spoken = {name: delimiter for delimiter, name in DELIMITERS.items()} | {r"\t": "\t"}
    chosen = spoken.get(chosen, chosen)
    if len(chosen) != 1 or chosen in '"\r\n':
        raise UsageError("--delimiter takes one character other than a quote, or 'tab'.")
    return [chosen]


def _records(lines: list[str], delimiter: str) -> Iterator[tuple[Record, int, int]]:
    """Each record that holds something, with the lines before it and the lines it takes."""
    reader, done = cut((line + "\n" for line in lines), delimiter, strict=False), 0
    with suppress(csv.Error):
        for record in reader:
            if "".join(record).strip():
                yield record, done, reader.line_num - done
            done = reader.line_num


def _clean(record: Record) -> Record:
    """Names from a record, less the empty cells at its end."""
    cells = [" ".join(cell.lstrip("\ufeff").split()) for cell in record]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _recognise(lines: Lines, delimiters: list[str], header: bool | None) -> Start:
    sample = lines.peek(SAMPLE_LINES)
    while len(sample) > 8 and sum(map(len, sample)) > SAMPLE_CHARACTERS:
        del sample[len(sample) * 3 // 4 :]
    delimiter = max(delimiters, key=lambda candidate: _agreement(sample, candidate))
    check_width(lines.name, max((line.count(delimiter) + 1 for line in sample[:2]), default=0))
    found = list(_records(sample, delimiter))
    if not found:
        raise SvmError(f"{lines.name} is empty. It needs a row for each example.")
    records = [record for record, _, _ in found]
    body = _Body(records)
    first = body.first_row(records)
    record, titles, height = found[first]
    if header is None:
        header = body.is_header(record, records[first + 1 :], f"{lines.name}, line {titles + 1}")
    names = _clean(record) if header else []
    if names and names[0].startswith("# "):  # as numpy.savetxt writes a header
        names[0] = names[0][2:]
    width = max(len(names), min(len(record), body.filled_width))
    return Start(delimiter, titles, height * header, (*names, *[""] * (width - len(names))))


def _agreement(sample: list[str], delimiter: str) -> float:
    """The share of records with the most usual number of cells, if that is more than one."""
    if not any(delimiter in line for line in sample):
        return 0
    lines = [line.strip() if delimiter == " " else line for line in sample]
    widths = Counter(len(record) for record, _, _ in _records(lines, delimiter))
    usual = max((times for width, times in widths.items() if width > 1), default=0)
    share = usual / max(widths.total(), 1)
    return share * 0.8 if delimiter == " " else share  # any text may hold spaces


class _Body:
    """What the later records of a sample look like, for comparison with the first ones."""

    def __init__(self, records: list[Record]) -> None:
        later = records[len(records) // 2 :]
        self.width = Counter(map(len, later)).most_common(1)[0][0]
        rows = [record for record in later if len(record) == self.width]
        whole = (record for record in records if len(record) == self.width)
        self.filled_width = max(len(_clean(record)) for record in whole)
        ends = SAMPLE_COLUMNS // 2
        shown = sorted({*range(self.width)[:ends], *range(self.filled_width)[-ends:]})
        cells = {j: [row[j] for row in rows if not is_gap(row[j])] for j in shown}
        self.filled = [j for j in shown if cells[j]]
        self.numeric = [
            j for j in self.filled if 2 * sum(map(is_numeral, cells[j])) > len(cells[j])
        ]
        self.textual = [j for j in self.filled if j not in self.numeric]

    def first_row(self, records: list[Record]) -> int:
        """The table starts at a record that names every column, else the first with two cells."""
        several = []
        for index, record in enumerate(records[:TITLE_LINES]):
            cells = dict(enumerate(cell.strip() for cell in record))
            numbers = sum(is_numeral(cells.get(j, "")) for j in self.numeric)
            held = sum(map(bool, cells.values()))
            full = len(record) == self.width
            mostly_gaps = full and not record[0].strip() and self.numeric
            if (held > 1 or mostly_gaps) and (full or not record[0].startswith("#")):
                several.append(index)
            named = all(cells.get(j) for j in self.filled[1:]) and len(record) >= self.filled_width
            if named and not numbers and several[-1:] == [index]:
                if self.numeric or all(len(records[i]) != self.width for i in several[:-1]):
                    return index
                break
            if named and 2 * numbers > len(self.numeric) and held > 1:
                break
        return several[0] if several and len(self.filled) > 1 else 0

    def is_header(self, record: Record, rows: list[Record], place: str) -> bool:
        if len(record) < self.filled_width or (not rows and not any(map(is_numeral, record))):
            return not any(map(is_numeral, record))
        rows = [row for row in rows if len(row) >= self.filled_width]
        below = {j: Counter(fold(row[j]) for row in rows) for j in self.textual}
        familiar = [j for j in self.textual if record[j].strip() and fold(record[j]) in below[j]]
        words = [j for j in self.numeric if not is_numeral(record[j]) and not is_gap(record[j])]
        if not self.numeric:
            return 2 * len(familiar) <= len(self.textual)
        if words or familiar:
            return len(words) == len(self.numeric) or len(words) > len(familiar)
        # Numbers can be names too: pandas' 0, 1, 2, or years, or wavelengths.
        if any(fold(cell) in LABEL_NAMES for cell in record):
            return True
        if not record[0].strip() and all(row[0].strip() for row in rows) and record[1] == "0":
            return True
        first = int(record[0]) if re.fullmatch(r"(19|20)\d\d", record[0]) else 0
        counting = len(record) > 2 and _clean(record) == [
            str(first + j) for j in range(len(record))
        ]
        strange = any(len(rows) >= 5 * len(seen) and record[j].strip() for j, seen in below.items())
        if rows and (counting or strange):
            raise SvmError(
                f"{place} ({listing(record, 4)}) may be a header or a row of data. "
                "Say which with --header or --no-header."
            )
        return False


def _find_columns(
    lines: Lines, delimiters: list[str], header: bool | None, schema: Schema
) -> Start:
    """Go down a line at a time, so that a pipe is answered as soon as its header is there."""
    closest: tuple[int, int, Start | None] = (-1, 0, None)
    usual = ";" if schema.decimal == "," else ","  # for a line of one cell
    first_numbers = TITLE_LINES  # a line of numbers above rows without a header is no title
    for titles in range(TITLE_LINES):
        sample = lines.peek(titles + 1)[titles:]
        if not sample:
            break
        if sample[0].count('"') % 2 and not lines.live:  # a name may hold a line break
            sample = lines.peek(titles + TITLE_LINES)[titles:]
        cuts = [
            (mark, *found) for mark in delimiters for found in islice(_records(sample, mark), 1)
        ]
        cuts.sort(key=lambda found: len(found[1]) == 1 and found[0] != usual)
        only_titles_so_far = closest[:2] <= (0, 1 if len(schema.columns) > 1 else 0)
        for delimiter, record, _, height in cuts if header is not False else ():
            check_width(lines.name, len(record))
            names = _clean([record[0].removeprefix("# "), *record[1:]])
            known = Names(complete(names), lines.name)
            matches = sum(name in known for name in schema.columns) if names else 0
            start = Start(delimiter, titles, height, (*names, *[""] * (len(record) - len(names))))
            if matches == len(schema.columns):
                return start
            if (rank := (matches, len(names) if delimiter != " " else 1)) > closest[:2]:
                closest = (*rank, start)
        for delimiter, record, _, _ in cuts if only_titles_so_far and header is not True else ():
            for width in (len(record), len(_clean(record))):
                if _suits(record[:width], schema, certain=header is False):
                    return Start(delimiter, min(titles, first_numbers), 0, ("",) * width)
            if all(map(is_numeral, record)):
                first_numbers = min(titles, first_numbers)
        wide_enough = lines.live and closest[1] >= max(2, len(schema.columns))
        if wide_enough or 2 * closest[0] >= len(schema.columns):
            break
    if closest[2] is None:
        raise SvmError(
            f"No row of {lines.name} has a cell for each of the model's "
            f"{counted(len(schema.columns), 'column')}: {listing(schema.columns)}."
        )
    return closest[2]


def _suits(record: Record, schema: Schema, certain: bool) -> bool:
    """Whether this could be a row of data for the model."""
    names = assume_header(schema, len(record), labelled=False)
    if names is None or certain:
        return names is not None
    cells = dict(zip(names, record, strict=True))
    numbers = [cells[name] for name in schema.numeric or schema.columns[: schema.sparse_width]]
    if numbers := [cell for cell in numbers if not is_gap(cell)]:
        return all(map(is_numeral, numbers))
    levels = zip(schema.categorical, schema.levels, strict=True)
    familiar = any(cells[name].strip() in filter(None, known) for name, known in levels)
    return familiar or all(map(is_gap, record))
