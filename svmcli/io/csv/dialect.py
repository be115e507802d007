"""Recognising a CSV file's separator, title rows and header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from svmcli.errors import SvmError, UsageError
from svmcli.io.cells import is_gap, is_numeral, is_sentence
from svmcli.io.csv.records import Record, Records
from svmcli.io.csv.rows import Layout, Purpose, read_blocks
from svmcli.io.lines import Lines
from svmcli.io.names import LABEL_NAMES, counted, fold, listing
from svmcli.io.table import Table, check_width
from svmcli.settings import ReadOptions

# In order of preference: a file whose lines agree on semicolons and on commas has decimal commas.
DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}
SPACE_CREDIT = 0.8  # any text may hold spaces, so their agreement counts for less
FEWEST_SAMPLE_LINES, SAMPLE_LINES = 8, 200
SAMPLE_CHARACTERS = 2**17
SAMPLE_COLUMNS = 20  # at either end of a row
TITLE_LINES = 50
ROW_NAME_LINES = 20
ROWS_PER_CATEGORY = 5  # in a column this repetitive, a word seen only once is remarkable


@dataclass(frozen=True)
class Start:
    """How a file begins."""

    delimiter: str
    titles: int  # lines above the table
    header_lines: int
    header: tuple[str, ...]
    required: int  # cells in each row


@dataclass(frozen=True)
class Cut:
    """A record near the start of a file, as one delimiter cuts it."""

    record: Record
    delimiter: str
    line: int  # counted from 0
    height: int  # in lines

    def as_header(self, width: int) -> Start:
        names = names_in(self.record)
        unnamed = [""] * (width - len(names))
        return Start(self.delimiter, self.line, self.height, (*names, *unnamed), len(names))

    def as_row(self, width: int, required: int) -> Start:
        return Start(self.delimiter, self.line, 0, ("",) * width, required)


def open_delimited(lines: Lines, start: Start, options: ReadOptions, purpose: Purpose) -> Table:
    notes = []
    if start.delimiter != "," and len(start.header) > 1 and not options.delimiter:
        notes.append(f"separated by {DELIMITERS.get(start.delimiter, start.delimiter)}s")
    if any(line.strip() for line in lines.peek(start.titles)):
        notes.append(f"{counted(start.titles, 'line')} above the table skipped")
    if not start.header_lines and options.header is None:
        notes.append("no header (use --header if the first row is one)")
    lines.skip(start.titles)
    quoted = (lines.line(0) or "").startswith('"')
    lines.skip(start.header_lines)
    header, required = start.header, start.required
    if start.header_lines and _has_row_names(lines, start, quoted):
        header, required = ("row.names", *header), required + 1
        notes.append("each row starts with its name, as R writes them")
    layout = Layout(lines.name, start.delimiter, len(header), required, purpose)
    blocks = read_blocks(lines, layout)
    return Table(lines.name, header, next(blocks), blocks, start.delimiter, lines.live, (*notes,))


def _has_row_names(lines: Lines, start: Start, quoted_header: bool) -> bool:
    """R's write.table gives the column of row names no cell in the header."""
    sample = lines.peek(1 if lines.live else ROW_NAME_LINES)
    rows = [cut.record for cut in filled_cuts(sample, start.delimiter)]
    if not rows or any(len(row) != len(start.header) + 1 or not row[-1].strip() for row in rows):
        return False
    names = [row[0] for row in rows]
    # Otherwise the extra cell may come from a separator within a value, or a name may be missing.
    counting = names == [str(number + 1) for number in range(len(names))]
    quoted = quoted_header and sample[0].startswith('"')
    unquoted = start.delimiter == "\t" and (counting or not any(map(is_numeral, names)))
    return len(set(names)) == len(names) and (quoted or unquoted)


def allowed_delimiters(lines: Lines, chosen: str | None) -> list[str]:
    """The one that the user or Excel's sep= line chose, else all the usual ones."""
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


def filled_cuts(lines: list[str], delimiter: str, first_line: int = 0) -> Iterator[Cut]:
    """Each record that holds something."""
    # Lines that all agree give the table's width, which helps to tell stray quotes.
    separators = {line.count(delimiter) for line in lines if line.strip()}
    width = separators.pop() + 1 if len(separators) == 1 and len(lines) > 1 else 0
    records = Records(lines, delimiter, width, strict=False)
    with suppress(csv.Error):
        for record, start in records:
            if "".join(record).strip():
                yield Cut(record, delimiter, first_line + start, records.done - start)


def filled_width(record: Record) -> int:
    """The number of cells, less the empty ones at the end."""
    width = len(record)
    while width and not record[width - 1].strip():
        width -= 1
    return width


def names_in(record: Record) -> Record:
    """The tidied names of a header. numpy.savetxt writes one as a comment."""
    cells = [record[0].removeprefix("# "), *record[1 : filled_width(record)]]
    return [" ".join(cell.lstrip("\ufeff").split()) for cell in cells]


def is_title(record: Record, width: int) -> bool:
    """Whether it is a comment, or one cell above a table of several columns."""
    comment = record[0].startswith("#") and len(record) != width
    return comment or (width > 1 and sum(1 for cell in record if cell.strip()) == 1)


def recognise(
    lines: Lines, delimiters: list[str], options: ReadOptions, most_lines: int = SAMPLE_LINES
) -> Start:
    """Goes by a sample of the first lines."""
    sample = lines.peek(most_lines)
    while len(sample) > FEWEST_SAMPLE_LINES and sum(map(len, sample)) > SAMPLE_CHARACTERS:
        del sample[len(sample) * 3 // 4 :]
    delimiter = max(delimiters, key=lambda candidate: _agreement(sample, candidate))
    check_width(lines.name, max((line.count(delimiter) + 1 for line in sample[:2]), default=0))
    cuts = list(filled_cuts(sample, delimiter))
    if not cuts:
        raise SvmError(f"{lines.name} is empty. It needs a row for each example.")
    records = [_with_usual_gaps(cut.record, options.na) for cut in cuts]
    body = _Body(records)
    first = body.first_row(records)
    cut, is_header = cuts[first], options.header
    if is_header is None:
        place = f"{lines.name}, line {cut.line + 1}"
        is_header = body.is_header(records[first], records[first + 1 :], place)
    # A column that is empty in the whole sample is kept, since later rows may fill it.
    width = min(len(cut.record), body.width)
    return cut.as_header(width) if is_header else cut.as_row(width, min(width, body.filled_width))


def _with_usual_gaps(record: Record, gap_words: Collection[str]) -> Record:
    return ["NA" if cell.strip() in gap_words else cell for cell in record] if gap_words else record


def _agreement(sample: list[str], delimiter: str) -> float:
    """The share of records with the most usual number of cells, if that is more than one."""
    if not any(delimiter in line for line in sample):
        return 0
    lines = [line.strip() if delimiter == " " else line for line in sample]
    widths = Counter(len(cut.record) for cut in filled_cuts(lines, delimiter))
    usual = max((times for width, times in widths.items() if width > 1), default=0)
    share = usual / max(widths.total(), 1)
    return share * SPACE_CREDIT if delimiter == " " else share


class _Body:
    """What the later records of a sample look like, for comparison with the first ones."""

    def __init__(self, records: list[Record]) -> None:
        later = records[len(records) // 2 :]
        self.width = Counter(map(len, later)).most_common(1)[0][0]
        rows = [record for record in later if len(record) == self.width]
        whole = (record for record in records if len(record) == self.width)
        self.filled_width = max(map(filled_width, whole))
        ends = {*range(self.width)[:SAMPLE_COLUMNS], *range(self.filled_width)[-SAMPLE_COLUMNS:]}
        cells = {j: [row[j] for row in rows if not is_gap(row[j])] for j in sorted(ends)}
        # The sampled columns that hold anything, and which of those hold numbers or words.
        self.filled = [j for j in cells if cells[j]]
        self.numeric = [
            j for j in self.filled if sum(map(is_numeral, cells[j])) > len(cells[j]) / 2
        ]
        self.textual = [j for j in self.filled if j not in self.numeric]

    def first_row(self, records: list[Record]) -> int:
        """The table starts at a record that names every column, else at the first possible row."""
        possible: list[int] = []
        for index, record in enumerate(records[:TITLE_LINES]):
            starts_with_gap = len(record) == self.width and not record[0].strip()
            if is_title(record, self.width) and not (starts_with_gap and self.numeric):
                continue
            possible.append(index)
            if not self._is_filled(record):
                continue
            numbers = sum(is_numeral(record[j]) for j in self.numeric)
            if not numbers:
                # In a table of words alone, this may as well be a row below one with gaps.
                rows_above = any(len(records[above]) == self.width for above in possible[:-1])
                if self.numeric or not rows_above:
                    return index
                break
            if numbers > len(self.numeric) / 2:
                break  # the data has begun
        return possible[0] if possible and len(self.filled) > 1 else 0

    def _is_filled(self, record: Record) -> bool:
        """The first column does not count, as an index has no name."""
        return len(record) >= self.filled_width and all(record[j].strip() for j in self.filled[1:])

    def is_header(self, record: Record, rows: list[Record], place: str) -> bool:
        """A header has words above numbers, and its words do not come again in their columns."""
        if len(record) < self.filled_width:
            return not any(map(is_numeral, record))
        if not rows and not any(map(is_numeral, record)):
            return True
        rows = [row for row in rows if len(row) >= self.filled_width]
        below = {j: {fold(row[j]) for row in rows} for j in self.textual if record[j].strip()}
        familiar = [j for j in below if fold(record[j]) in below[j]]
        words = [j for j in self.numeric if not is_numeral(record[j]) and not is_gap(record[j])]
        if not self.numeric:
            # Among sentences every cell is new, so one more new sentence shows nothing.
            telling = [j for j in self.textual if j in familiar or not is_sentence(record[j])]
            return len(familiar) <= len(telling) / 2
        if words or familiar:
            return len(words) == len(self.numeric) or len(words) > len(familiar)
        # Numbers can be names too: pandas' 0, 1, 2, or years, or wavelengths.
        if any(fold(cell) in LABEL_NAMES for cell in record):
            return True
        if not record[0].strip() and all(row[0].strip() for row in rows) and record[1] == "0":
            return True  # pandas' unnamed index, then its column 0
        new_category = any(len(rows) >= ROWS_PER_CATEGORY * len(seen) for seen in below.values())
        if rows and (new_category or _counts_up(record)):
            raise SvmError(
                f"{place} ({listing(record, 4)}) may be a header or a row of data. "
                "Say which with --header or --no-header."
            )
        return False


def _counts_up(record: Record) -> bool:
    """Whether it is 0, 1, 2, ... or a run of years."""
    first = int(record[0]) if re.fullmatch(r"(19|20)\d\d", record[0]) else 0
    return len(record) > 2 and names_in(record) == [str(first + j) for j in range(len(record))]
