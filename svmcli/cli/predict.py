from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import typer

from svmcli.cli.budget import ScoringBudget
from svmcli.cli.groups import option
from svmcli.cli.help import MAIN
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options import ModelPath, Positive, Showing, Threshold, TrustedKernel
from svmcli.cli.output import Columns, Output, write_json_rows
from svmcli.cli.reading_options import UnlabelledReading
from svmcli.cli.tables import decimals_for, percent, show_line, show_rest, show_wide_table
from svmcli.errors import UsageError

ROWS_SHOWN = 18
CLASSES_SHOWN = 6


def predict(
    model_path: ModelPath,
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="The rows to score. Default: standard input."),
    ] = None,
    *,
    point: Annotated[
        str | None,
        option("--point", "VALUES", "Score one typed row, in the training file's order.", MAIN),
    ] = None,
    scores: Annotated[bool, option("--scores", None, "Add each function's score.", MAIN)] = False,
    probability: Annotated[
        bool, option("--probability", None, "Add each class's probability.", MAIN)
    ] = False,
    reasons: Annotated[
        int, option("--reasons", "N", "Add the N columns that moved the score most.", MAIN, min=0)
    ] = 0,
    all_columns: Annotated[
        bool, option("--all-columns", None, "Carry every input column to the output.", MAIN)
    ] = False,
    rank: Annotated[
        bool, option("--rank", None, "Sort the rows: the likeliest positives first.", MAIN)
    ] = False,
    threshold: Threshold = None,
    positive: Positive = None,
    kernel: TrustedKernel = None,
    reading: UnlabelledReading,
    budget: ScoringBudget,
    showing: Showing,
) -> None:
    """Give one answer for each input row.

      svm predict model.joblib new.csv --id customer > answers.csv
      svm predict model.joblib --point 1,2 --scores
      svm predict model.joblib new.csv --rank --reasons 3 --all-columns > sheet.csv

    Columns are matched by name, and others are ignored. Into a pipe or a file it
    writes CSV, in input order.
    """
    if point is not None and data is not None:
        raise UsageError("Give either DATA or --point.")
    if positive is not None and threshold is None and not rank:
        raise UsageError("Here --positive goes with --threshold or --rank.")
    from svmcli.api import scoring
    from svmcli.model.file.container import load

    model = load(model_path, kernel)
    source = None if point is not None else data or "-"
    with budget.control() as control:
        answers: Iterator[Columns] = scoring.predict(
            model,
            source,
            point=point,
            scores=scores,
            probability=probability,
            threshold=threshold,
            positive=positive,
            reasons=reasons,
            all_columns=all_columns,
            rank=rank,
            control=control,
            **vars(reading),
        )
        say_if_waiting(source)
        if showing.format_for_rows == "table":
            answers = _arranged(answers, ranked=rank, answers_first=all_columns)
            _show(answers, showing, tally=bool(model.classes), live=data in (None, "-"))
            return
        answers = _first(answers, showing.top) if showing.top else answers
        if showing.format == "json":
            write_json_rows(answers)
            print()
        else:
            showing.write_csv(answers)


def _first(chunks: Iterable[Columns], count: int) -> Iterator[Columns]:
    for columns in chunks:
        yield {name: column[:count] for name, column in columns.items()}
        count -= len(columns["prediction"])
        if count <= 0:
            return


def _show(chunks: Iterable[Columns], showing: Output, tally: bool, live: bool) -> None:
    """A long input is cut short. Rows that trickle in are all shown, as they come."""
    limit, total, hidden = showing.limit(ROWS_SHOWN), 0, 0
    counts: Counter[str] = Counter()
    held: list[tuple[Any, ...]] = []  # a file's rows wait, so that no notice lands among them
    for columns in chunks:
        size = len(columns["prediction"])
        trickle = live and size <= limit and not showing.top
        shown = size if trickle else max(0, min(size, limit - total))
        worded = _worded({name: column[:shown] for name, column in columns.items()})
        header, rows = list(worded), list(zip(*worded.values(), strict=True))
        if not live:
            held += rows
        elif rows:
            show_wide_table(header, rows, continued=total > 0)
        total, hidden = total + size, hidden + size - shown
        if tally:
            counts.update(columns["prediction"].tolist())
    if held:
        show_wide_table(header, held)
    show_rest(hidden)
    if hidden and tally:
        commonest = [f"{name} {count:,}" for name, count in counts.most_common(CLASSES_SHOWN)]
        more = ", ..." if len(counts) > CLASSES_SHOWN else ""
        show_line(f"In all: {', '.join(commonest)}{more}")


def _arranged(chunks: Iterable[Columns], ranked: bool, answers_first: bool) -> Iterator[Columns]:
    """With row numbers in front. Input columns that may be many go where the screen's edge cuts."""
    total = 0
    for chunk in chunks:
        columns, size = dict(chunk), len(chunk["prediction"])
        numbers = columns.pop("row") if ranked else range(total + 1, total + size + 1)
        names = list(columns)
        if answers_first:
            start = names.index("prediction")
            names = names[start:] + names[:start]
        yield {"#" if "row" in columns else "row": numbers} | {
            name: columns[name] for name in names
        }
        total += size


def _worded(columns: Columns) -> Columns:
    """Probabilities in percent, and each reason in one cell with its effect."""
    worded = dict(columns)
    for name, column in columns.items():
        if getattr(column, "dtype", None) != "float64":  # input columns are text
            continue
        if name.startswith("p_"):
            worded[name] = [percent(share, 1) for share in column]
        elif name.startswith("effect_"):
            reason = name.replace("effect_", "reason_")
            pairs = zip(columns[reason], worded.pop(name), strict=True)
            worded[reason] = [f"{_effect(size)} {why}" if why else "" for why, size in pairs]
    return worded


def _effect(size: float) -> str:
    """To two digits, but with all of its whole part."""
    return f"{size:+.{max(0, decimals_for(abs(size) / 10))}f}"
