"""The arguments and options that most commands share. A flag means the same everywhere."""

from typing import Annotated

import typer

from svmcli.cli.help import DECISION, KERNEL, MAIN, OUTPUT
from svmcli.cli.options.groups import Group, option
from svmcli.cli.output import Format, Output

DEFAULT_MODEL = "model.joblib"

ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A file that `svm train` wrote.")]
SaveTo = Annotated[
    str, option("-o --output", "FILE", f"Where to save the model. Default: {DEFAULT_MODEL}.", MAIN)
]
TrustedKernel = Annotated[
    str | None,
    option("--kernel", "MODULE:NAME", "The model's custom kernel, if it has one.", KERNEL),
]
Threshold = Annotated[
    float | None,
    option("--threshold", "P", "Predict the positive class from this probability up.", DECISION),
]
Positive = Annotated[
    str | None,
    option("--positive", "CLASS", "The class that you look for, if not the model's.", DECISION),
]
Normal = Annotated[
    str | None,
    option("--normal", "CLASS", "For a one-class model: the label of the inliers.", DECISION),
]

Showing = Annotated[
    Output,
    Group(
        Output,
        format=(Format, option("--format", "table|csv|json", "The form of the result.", OUTPUT)),
        top=(int, option("--top", "N", "Show this many rows of a long list.", OUTPUT, min=1)),
        all=(bool, option("--all", None, "Show every row.", OUTPUT)),
        no_escape=(
            bool,
            option("--no-escape", None, "In CSV, leave text that looks like a formula.", OUTPUT),
        ),
    ),
]
