import csv
from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer

import svmcli
from svmcli.cli.budget import ScoringBudget
from svmcli.cli.help import MAIN
from svmcli.cli.messages import printable, say, say_if_waiting
from svmcli.cli.options.common import ModelPath, Normal, TrustedKernel
from svmcli.cli.options.groups import option
from svmcli.cli.options.reading import LabelledReading
from svmcli.errors import UsageError
from svmcli.runtime.atomic import check_destination, write_atomically

KINDS = ("png", "svg", "pdf", "html")
# Each other view, and which of the options that add to a picture it takes.
ADDITIONS = {
    "--roc": (),
    "--precision-recall": (),
    "--residuals": ("--point", "--slack"),
    "--lift": ("--point", "--columns"),
    "--loss-curve": (),
}


def plot(
    model_path: ModelPath,
    data_path: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Labelled rows. Default: the support vectors."),
    ] = None,
    *,
    output: Annotated[
        str | None, option("-o --output", "FILE", "Write a .png, .svg, .pdf or .html file.", MAIN)
    ] = None,
    columns: Annotated[
        str | None,
        option("--columns", "A,B", "Slice through these two columns (regression: one).", MAIN),
    ] = None,
    point: Annotated[
        str | None, option("--point", "1,2", "Mark this row with its class and score.", MAIN)
    ] = None,
    title: Annotated[
        str | None, option("--title", "TEXT", "Default: the view, the kernel and C.", MAIN)
    ] = None,
    slack: Annotated[
        bool, option("--slack", None, "Join each row that has a loss to its margin.", MAIN)
    ] = False,
    roc: Annotated[bool, option("--roc", None, "Draw the ROC curve of DATA.", MAIN)] = False,
    precision_recall: Annotated[
        bool, option("--precision-recall", None, "Draw precision against recall.", MAIN)
    ] = False,
    residuals: Annotated[
        bool, option("--residuals", None, "Draw a regression's errors.", MAIN)
    ] = False,
    lift: Annotated[
        bool, option("--lift", None, "Draw the score as a third dimension.", MAIN)
    ] = False,
    loss_curve: Annotated[
        bool, option("--loss-curve", None, "Draw an sgd fit's objective by epoch.", MAIN)
    ] = False,
    normal: Normal = None,
    kernel: TrustedKernel = None,
    reading: LabelledReading,
    budget: ScoringBudget,
) -> None:
    """Draw the boundary, margin and support vectors.

      svm plot model.joblib data.csv
      svm plot model.joblib data.csv --columns age,income -o slice.png
      svm plot model.joblib test.csv --roc -o roc.pdf
      svm plot model.joblib data.csv -o model.html

    A model of two columns is drawn whole. With more, you see each class's
    scores against the margin, or a slice. The .html page works offline and
    has a point that you can move.
    """
    kind = Path(output or "").suffix.lower()[1:]
    if output is not None and kind not in KINDS:
        raise UsageError(f"-o must end in .png, .svg, .pdf or .html, and {output!r} does not.")
    views = dict(zip(ADDITIONS, (roc, precision_recall, residuals, lift, loss_curve), strict=True))
    view = _chosen_view(views, {"--columns": columns, "--point": point, "--slack": slack})
    if view in ("--roc", "--precision-recall", "--residuals") and data_path is None:
        raise UsageError(f"{view} needs labelled rows: svm plot MODEL DATA {view}")

    from svmcli.api.scoring import labelled_rows, support_rows
    from svmcli.cli.views.picture import as_image, show_picture
    from svmcli.plots import curves
    from svmcli.plots.lift import lifted
    from svmcli.plots.scene import Scene, require_few_classes
    from svmcli.plots.views import best_view, objective_by_epoch, residual_view, titled
    from svmcli.table.dataset import Dataset
    from svmcli.table.reader import paths_of, read_point

    if output:
        check_destination(output, [model_path, *(paths_of(data_path) if data_path else [])])
    model = svmcli.load(model_path, kernel)
    if not loss_curve or kind == "html":
        require_few_classes(model)
    typed = None if point is None else read_point(point, model.schema)
    say_if_waiting(data_path)
    data = None
    if data_path is not None:
        data = Dataset.concat(labelled_rows(model, data_path, normal=normal, **vars(reading)))
    with budget.control() as control:

        @cache
        def scene() -> Scene:
            """Made only when asked for: a curve needs no rows to draw."""
            if data is None:
                return Scene.of_support(model, partial(support_rows, model), typed, control)
            is_training = model.origin is not None and model.origin.is_source(data_path)
            return Scene.of(model, data, typed, control, is_training)

        if roc or precision_recall:
            assert data is not None
            picture = (curves.roc if roc else curves.precision_recall)(model, data, control)
        elif loss_curve:
            picture = objective_by_epoch(model)
        elif residuals:
            picture = residual_view(scene(), slack)
        elif lift:
            picture = lifted(scene(), _names(columns))
        else:
            picture = best_view(scene(), _names(columns), slack)
        picture = titled(picture, model, title).reworded(printable)
        if output is None:
            return show_picture(picture)
        if kind == "html":
            from svmcli.plots import page

            content = page.render(picture, scene(), data, data_path)
        else:
            content = as_image(picture, kind)
    write_atomically(output, lambda file: file.write(content))
    say(f"Saved {output}.")


def _chosen_view(views: dict[str, bool], additions: dict[str, object]) -> str | None:
    chosen = [name for name, given in views.items() if given]
    if not chosen:
        return None
    view, *others = chosen
    others += [name for name, given in additions.items() if given and name not in ADDITIONS[view]]
    if others:
        raise UsageError(f"{view} cannot go with {others[0]}. Leave one out.")
    return view


def _names(text: str | None) -> tuple[str, ...]:
    """As in a CSV header, a name with a comma stands in double quotes."""
    return tuple(next(csv.reader([printable(text or "")])))
