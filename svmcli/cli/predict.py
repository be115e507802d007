from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmcli.cli.budget import ScoringBudget
from svmcli.cli.groups import option
from svmcli.cli.help import MAIN
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options import ModelPath, Showing, TrustedKernel
from svmcli.cli.output import Columns, Output, write_json_rows
from svmcli.cli.reading_options import UnlabelledReading
from svmcli.cli.tables import percent, show_line, show_rest, show_wide_table
from svmcli.errors import UsageError

if TYPE_CHECKING:
    from svmcli.model.model import Model
    from svmcli.table.dataset import Dataset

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
    kernel: TrustedKernel = None,
    reading: UnlabelledReading,
    budget: ScoringBudget,
    showing: Showing,
) -> None:
    """Give one answer for each input row.

      svm predict model.joblib new.csv --id customer > answers.csv
      svm predict model.joblib --point 1,2 --scores

    Columns are matched by name, and others are ignored. Into a pipe or a file it
    writes CSV, in input order.
    """
    if point is not None and data is not None:
        raise UsageError("Give either DATA or --point.")
    from svmcli.model.file.container import load
    from svmcli.table.reader import read_point, read_scoring

    model = load(model_path, kernel)
    model.require_kernel()
    if probability:
        model.require_calibration()
    chunks: Iterable[Dataset]
    if point is None:
        say_if_waiting(data or "-")
        chunks = read_scoring(data or "-", model.schema, reading, labelled=False)
    else:
        chunks = [read_point(point, model.schema)]
    answers: Iterable[Columns]
    with budget.control() as control:
        scored = model.score_chunks(chunks, control, exact=scores or probability)
        answers = (_answers(model, *pair, scores, probability) for pair in scored)
        if showing.format_for_rows == "table":
            _show(answers, showing, tally=bool(model.classes), live=data in (None, "-"))
            return
        answers = _first(answers, showing.top) if showing.top else answers
        if showing.format == "json":
            write_json_rows(answers)
            print()
        else:
            showing.write_csv(answers)


def _answers(
    model: "Model", data: "Dataset", values: Any, scores: bool, probability: bool
) -> Columns:
    from svmcli.reports.loss import with_ids

    columns = {"prediction": model.predictions(values)}
    if scores:
        names = [f"score_{name}" for name in model.function_names]
        columns.update(zip(names if len(names) > 1 else ["score"], values.T, strict=True))
    if probability:
        names = [f"p_{name}" for name in model.classes]
        columns.update(zip(names, model.probabilities(values).T, strict=True))
    return with_ids(data, columns)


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
        header, size = ["row", *columns], len(columns["prediction"])
        trickle = live and size <= limit and not showing.top
        shown = size if trickle else max(0, min(size, limit - total))
        cells = (_worded(name, column[:shown]) for name, column in columns.items())
        rows = list(zip(range(total + 1, total + shown + 1), *cells, strict=True))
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
        show_line(f"In all: {', '.join(commonest)}{', ...' * (len(counts) > CLASSES_SHOWN)}")


def _worded(name: str, column: Any) -> Any:
    return map(percent, column) if name.startswith("p_") and column.dtype == float else column
