"""Finding the columns of a model in a table to score, by name or else by position."""

from itertools import islice

from svmcli.errors import SvmError
from svmcli.io.cells import is_gap, is_numeral
from svmcli.io.csv import dialect
from svmcli.io.csv.dialect import TITLE_LINES, Cut, Start, filled_cuts, filled_width
from svmcli.io.lines import Lines
from svmcli.io.names import Names, complete, counted, listing
from svmcli.io.table import Table, check_width
from svmcli.settings import ReadOptions
from svmcli.table.dataset import Schema


def match_columns(table: Table, schema: Schema, labelled: bool) -> Names:
    """A name for each column of the table. Refuses one that lacks a column of the model."""
    width = len(table.header)
    header = complete(table.header) if any(table.header) else _assumed(schema, width, labelled)
    if header is None:
        raise SvmError(
            f"{table.name} has {counted(width, 'unnamed column')}, but the model needs "
            f"{len(schema.columns):,}: {listing(schema.columns)}."
        )
    names = Names(header, table.name)
    found = [names.find(name) for name in schema.columns]
    missing = [name for name, column in zip(schema.columns, found, strict=True) if column is None]
    if missing:
        unused = [header[column] for column in sorted({*range(width)}.difference(found))]
        others = f"; its others are {listing(unused)}" if unused else ""
        hint = f"Add or rename columns{others}."
        raise SvmError(f"{table.name} lacks {listing(missing)}, which the model needs. {hint}")
    if len(set(found)) < len(found):
        raise SvmError(f"{table.name} has one column where the model needs two named alike.")
    return names


def _assumed(schema: Schema, width: int, labelled: bool) -> tuple[str, ...] | None:
    """The columns that a table of this width must have to suit the model, if it names none."""
    target = () if schema.target is None else (schema.target,)
    trained = schema.header
    # A separator at the end of each training row made a last column that other files may lack.
    shortened = trained[:width] if {*schema.columns, *target} <= set(trained[:width]) else ()
    with_label = [trained, shortened, (*schema.columns, *target)]
    without = [tuple(schema.columns), tuple(name for name in trained if name not in target)]
    layouts = with_label + without if labelled else without + with_label
    return next((layout for layout in layouts if 0 < len(layout) == width), None)


def find_start(schema: Schema, lines: Lines, delimiters: list[str], options: ReadOptions) -> Start:
    """The first line that names the model's columns or suits them. Else, as in training.

    Goes down a line at a time, so that a pipe is answered as soon as its first row is there.
    """
    above: list[Cut] = []
    for line in range(TITLE_LINES):
        if lines.line(line) is None:
            break
        cuts = _cuts(lines, line, delimiters, schema)
        header, share = _best_header(cuts if options.header is not False else [], schema)
        if header and share == 1:
            return header
        if options.header is not True and (start := _headerless(cuts, above, schema, options)):
            return start
        if header and share >= 0.5:
            return header  # for the error that says what it lacks
        if lines.live and any(_is_second_row(cut, above, schema) for cut in cuts):
            # A pipe may bring no more, so only the lines so far are judged.
            return dialect.recognise(lines, delimiters, options, line + 1)
        above += cuts
    return dialect.recognise(lines, delimiters, options)


def _best_header(cuts: list[Cut], schema: Schema) -> tuple[Start | None, float]:
    """The cut that names most of the model's columns, and the share of them that it names."""
    best, most = None, 0
    for cut in cuts:
        start = cut.as_header(len(cut.record))
        if len(start.header) > most:
            names = Names(complete(start.header), "")
            if (named := sum(name in names for name in schema.columns)) > most:
                best, most = start, named
    return best, most / len(schema.columns)


def _cuts(lines: Lines, line: int, delimiters: list[str], schema: Schema) -> list[Cut]:
    """The likeliest first. A line of one cell is taken to have the usual delimiter."""
    sample = lines.peek(line + 1)[line:]
    if '"' in sample[0] and not lines.live:  # the next lines show whether it opens a cell
        sample = lines.peek(line + TITLE_LINES)[line:]
    cuts = [cut for mark in delimiters for cut in islice(filled_cuts(sample, mark, line), 1)]
    check_width(lines.name, max((len(cut.record) for cut in cuts), default=0))
    usual = ";" if schema.decimal == "," else ","
    return sorted(cuts, key=lambda cut: len(cut.record) == 1 and cut.delimiter != usual)


def _is_second_row(cut: Cut, above: list[Cut], schema: Schema) -> bool:
    """Whether it has cells and numbers enough for the model, below a line of the same shape."""
    width = len(cut.record)
    return (
        width >= len(schema.columns)
        and sum(map(is_numeral, cut.record)) >= len(schema.numeric)
        and any(other.delimiter == cut.delimiter and len(other.record) == width for other in above)
    )


def _headerless(
    cuts: list[Cut], above: list[Cut], schema: Schema, options: ReadOptions
) -> Start | None:
    """The start of a table without a header, if this line is a row with only titles above it."""
    for cut in cuts:
        for width in (len(cut.record), filled_width(cut.record)):
            names = _assumed(schema, width, labelled=False)
            if names is None:
                continue
            others = [other for other in above if other.delimiter == cut.delimiter]
            if options.header is None and not (
                _suits(dict(zip(names, cut.record, strict=False)), schema)
                and all(dialect.is_title(other.record, width) for other in others)
            ):
                continue
            # A line of numbers is no title. Starting there gives the error that names it.
            first = next((other for other in others if all(map(is_numeral, other.record))), cut)
            used = {*schema.columns, schema.target}
            required = max(count for count, name in enumerate(names, 1) if name in used)
            return first.as_row(width, required)
    return None


def _suits(cells: dict[str, str], schema: Schema) -> bool:
    """Whether this could be a row of data for the model."""
    filled = {
        name: cell.strip() for name, cell in cells.items() if not is_gap(cell, schema.gap_words)
    }
    numeric = schema.columns if schema.sparse_width else schema.numeric
    if numbers := [filled[name] for name in numeric if name in filled]:
        return all(map(is_numeral, numbers))
    known = [*zip(schema.categorical, schema.levels, strict=True), (schema.target, schema.classes)]
    return not filled or any(filled.get(name or "") in words for name, words in known)
