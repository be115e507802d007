"""The arguments and options that say what to read, and how."""

from typing import Annotated, Any, Literal

import typer

from svmcli.cli.help import COLUMNS, FILE, MAIN
from svmcli.cli.options.groups import Group, option
from svmcli.settings import ReadOptions

DataPath = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, Excel, Parquet, ARFF or LIBSVM file, a quoted glob, or - for a pipe.",
    ),
]
DataPaths = Annotated[
    list[str],
    typer.Argument(metavar="DATA...", help="One table: files, a quoted glob, or - for a pipe."),
]


def _column(flag: str, text: str, kind: Any = list[str]) -> tuple[Any, Any]:
    return kind, option(flag, "COLUMN", text, COLUMNS)


_FILE = {
    "delimiter": (str, option("--delimiter", "CHAR", "The separator, if not recognised.", FILE)),
    "decimal": (Literal[".", ","], option("--decimal", "CHAR", "The decimal mark: . or ,", FILE)),
    "encoding": (str, option("--encoding", "NAME", "Such as cp1252. Default: UTF-8.", FILE)),
    "sheet": (str, option("--sheet", "NAME", "The sheet of a workbook to read.", FILE)),
    "na": (list[str], option("--na", "WORD", "Another word for a gap. Repeat for more.", FILE)),
    "header": (
        bool,
        option("--header/--no-header", None, "Whether the first line names the columns.", FILE),
    ),
}
_ID = {"id": _column("--id", "Carry this column to the output; never a feature.")}
_LABELS = {
    "target": (
        str,
        option("--target", "COLUMN", "The column of labels, if not the one in training.", COLUMNS),
    ),
    "na_label": (
        Literal["class", "drop"],
        option("--na-label", "class|drop", "Whether a label NA is a class or a gap.", FILE),
    ),
}
_TRAINING = {
    "target": (
        str,
        option(
            "--target",
            "COLUMN",
            "The column to predict. Default: the one named label, target, class or outcome, "
            "else the last.",
            MAIN,
        ),
    ),
    "ignore": _column("--ignore", "Leave this column out. Repeat for more."),
    "numeric": _column("--numeric", "Read this column as numbers."),
    "categorical": _column("--categorical", "Read this column as categories."),
    "text": _column("--text", "Read this column as free text, by tf-idf."),
    "weight": _column("--weight", "Row weights: k counts as k copies of the row.", str),
    "group": _column("--group", "Keep rows that share this column in one fold.", str),
    "spellings": (
        Literal["merge", "keep"],
        option("--spellings", "merge|keep", "Whether Yes and yes are one value or two.", FILE),
    ),
}

UnlabelledReading = Annotated[ReadOptions, Group(ReadOptions, **_ID | _FILE)]
LabelledReading = Annotated[ReadOptions, Group(ReadOptions, **_FILE | _LABELS)]
TrainingReading = Annotated[ReadOptions, Group(ReadOptions, **_ID | _FILE | _LABELS | _TRAINING)]
