import csv
import logging
import os
import shutil
import sys
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from svmcli.cli.budget import ScoringBudget
from svmcli.cli.groups import option
from svmcli.cli.help import MAIN
from svmcli.cli.messages import printable, say, say_if_waiting
from svmcli.cli.options import ModelPath, TrustedKernel
from svmcli.cli.reading_options import LabelledReading
from svmcli.errors import UsageError
from svmcli.io.atomic import check_destination, write_atomically

KINDS = ("png", "svg", "html")


def plot(
    model_path: ModelPath,
    data_path: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Labelled rows. Default: the support vectors."),
    ] = None,
    *,
    output: Annotated[
        str | None, option("-o --output", "FILE", "Write a .png, .svg or .html file.", MAIN)
    ] = None,
    columns: Annotated[
        str | None,
        option("--columns", "A,B", "Slice through these two columns (regression: one).", MAIN),
    ] = None,
    point: Annotated[
        str | None, option("--point", "1,2", "Mark this row with its class and score.", MAIN)
    ] = None,
    lift: Annotated[
        bool, option("--lift", None, "Draw the score as a third dimension.", MAIN)
    ] = False,
    loss_curve: Annotated[
        bool, option("--loss-curve", None, "Draw an sgd fit's objective by epoch.", MAIN)
    ] = False,
    kernel: TrustedKernel = None,
    reading: LabelledReading,
    budget: ScoringBudget,
) -> None:
    """Draw the boundary, margin and support vectors.

      svm plot model.joblib data.csv
      svm plot model.joblib data.csv --columns age,income -o slice.png
      svm plot model.joblib data.csv -o model.html

    A model of two columns is drawn whole. With more, you see each class's
    scores against the margin, or a slice. The .html page works offline and
    has a point that you can move.
    """
    kind = Path(output or "").suffix.lower()[1:]
    if output is not None and kind not in KINDS:
        raise UsageError(f"-o must end in .png, .svg or .html, and {output!r} does not.")
    if loss_curve and (lift or columns or point):
        raise UsageError("--loss-curve cannot go with --lift, --columns or --point.")

    from svmcli.api import labelled_rows
    from svmcli.model.file.container import load
    from svmcli.plots.lift import lifted
    from svmcli.plots.scene import Scene
    from svmcli.plots.views import best_view, objective_by_epoch
    from svmcli.table.dataset import Dataset
    from svmcli.table.reader import paths_of, read_point

    if output:
        check_destination(output, [model_path, *(paths_of(data_path) if data_path else [])])
    model = load(model_path, kernel)
    typed = None if point is None else read_point(point, model.schema)
    say_if_waiting(data_path)
    data = None
    if data_path is not None:
        data = Dataset.concat(labelled_rows(model, data_path, **vars(reading)))
    with budget.control() as control:
        scene = cache(lambda: Scene.of(model, data, typed, control))  # a loss curve needs no rows
        view, names = lifted if lift else best_view, _names(columns or "")
        picture = objective_by_epoch(model) if loss_curve else view(scene(), names)
        picture = picture.reworded(printable)
        if output is None:
            from svmcli.plots import terminal

            print(terminal.render(picture, *shutil.get_terminal_size(), colour=_wants_colour()))
            return
        if kind == "html":
            from svmcli.plots import page

            content = page.render(picture, scene(), data)
        else:
            logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it remarks on its caches
            from svmcli.plots import image

            content = image.render(picture, kind)
    write_atomically(output, lambda file: file.write(content))
    say(f"Saved {output}.")


def _wants_colour() -> bool:
    return sys.stdout.isatty() and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb"


def _names(text: str) -> tuple[str, ...]:
    """As in a CSV header, a name with a comma stands in double quotes."""
    return tuple(next(csv.reader([printable(text)])))
