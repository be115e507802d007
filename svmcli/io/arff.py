"""Weka's ARFF format: declarations of the columns, then rows that are CSV but for their quotes.

No library is used. SciPy's refuses string columns, and liac-arff, last released in 2020, refuses
dates.
"""

import re
from dataclasses import replace

from svmcli.errors import SvmError
from svmcli.io.csv.dialect import Start, open_delimited
from svmcli.io.csv.rows import Purpose
from svmcli.io.lines import Lines
from svmcli.io.table import Table, check_width
from svmcli.settings import ReadOptions

COMMENT_LINES = 1000  # that may come before the first declaration

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_QUOTED_CELL = re.compile(rf"(?<![^,\n])[ \t]*({_QUOTED})[ \t]*")
_COMMENT = re.compile(r"^[ \t]*%.*", re.MULTILINE)
_ESCAPES = {"n": " ", "r": " ", "t": " "}  # a real line break would shift the numbers of lines


def is_arff(lines: Lines) -> bool:
    for index in range(COMMENT_LINES):
        line = lines.line(index)
        if line is None:
            break
        if line.strip() and not _COMMENT.match(line):
            return line.lower().split()[0] == "@relation"
    return False


def open_arff(lines: Lines, purpose: Purpose) -> Table:
    declared = [found for line in _declarations(lines) if (found := _ATTRIBUTE.match(line))]
    check_width(lines.name, len(declared))
    names = tuple(" ".join(_unquoted(found[1]).split()) for found in declared)
    lines.rewrite_with(lambda text: _QUOTED_CELL.sub(_as_csv, _COMMENT.sub("", text)))
    first_rows = 1 if lines.live else COMMENT_LINES
    if not names or any(line.lstrip().startswith("{") for line in lines.peek(first_rows)):
        raise SvmError(f"{lines.name} is sparse ARFF, or declares no column. Save it as CSV.")
    start = Start(",", titles=0, header_lines=0, header=names, required=len(names))
    table = open_delimited(lines, start, ReadOptions(header=True), purpose)
    nominal = [column for column, found in enumerate(declared) if found[2].startswith("{")]
    return replace(table, categorical=frozenset(nominal))


def _declarations(lines: Lines) -> list[str]:
    above: list[str] = []
    while taken := lines.take().split("\n")[:-1]:
        for index, line in enumerate(taken):
            if line.strip().lower() == "@data":
                lines.give_back(taken[index + 1 :])
                return above + taken[:index]
        above += taken
    raise SvmError(f"{lines.name} has no @data line. Check that the ARFF file is whole.")


def _unquoted(text: str) -> str:
    if text[0] not in "'\"":
        return text
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text[1:-1])


def _as_csv(cell: re.Match[str]) -> str:
    return '"' + _unquoted(cell[1]).replace('"', '""') + '"'
