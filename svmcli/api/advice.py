"""What a fit says unasked: how it scaled, and what looks slow or wrong about it."""

from dataclasses import replace

import numpy as np

from svmcli.errors import notices
from svmcli.io.names import quoted
from svmcli.model.model import Model
from svmcli.reports.evaluation import Figures
from svmcli.runtime import Control
from svmcli.settings import KERNELS_THAT_USE, ReadOptions, Settings
from svmcli.training.backends import abilities

SUGGESTED_CELL_SIZE = 5000
LONG_FIT_ROWS = 100_000  # from which a whole kernel fit takes minutes on a few cores
SCALES = {
    "none": "none, numbers are used as they are",
    "standard": "standard, each numeric column to mean 0 and deviation 1",
    "minmax": "minmax, each numeric column to [-1, 1]",
    "rank": "rank, each numeric column evened out by its quantiles",
    "maxabs": "each column divided by its largest magnitude",
}


def advising(control: Control, settings: Settings, rows: int) -> Control:
    """Names a quicker option: now if the fit is sure to be long, else along with its progress."""
    whole_kernel = settings.kernel != "linear" and not settings.cell_size
    in_cells = replace(settings, cell_size=SUGGESTED_CELL_SIZE)
    if whole_kernel and rows > 4 * SUGGESTED_CELL_SIZE and abilities.allows(in_cells):
        quicker = (
            f"The time of a whole kernel fit grows with the square of its {rows:,} rows. "
            f"--cell-size {SUGGESTED_CELL_SIZE} is far quicker, and usually about as accurate."
        )
        if rows >= LONG_FIT_ROWS:
            notices.info(quicker)
    elif settings.backend == "native" and settings.tol < 0.01 and not settings.cell_size:
        quicker = "--tol 0.01 would stop sooner, with a model that is nearly as good."
    else:
        return control
    return control.telling(lambda progress: replace(progress, quicker=quicker))


def warn_of_idle_options(settings: Settings, options: ReadOptions, cv: int | None) -> None:
    for name, kernels in KERNELS_THAT_USE.items():
        if getattr(settings, name) != getattr(Settings, name) and settings.kernel not in kernels:
            notices.warning(f"--{name} has no effect without --kernel {' or '.join(kernels)}.")
    if settings.ngrams > 1 and not options.text:
        notices.warning("--ngrams has no effect without --text COLUMN.")
    if options.group and not (cv or settings.probability):
        notices.info("Without --cv, --group only leaves its column out.")


def warn_if_all_are_support(model: Model, rows: int) -> None:
    machine, encoder = model.machine, model.encoder
    curved_classifier = machine.weights is None and model.settings.task == "classify"
    if not (curved_classifier and rows >= 20 and machine.support.count > 0.95 * rows):
        return
    advice = "Try other values of -C and --gamma, as `svm tune` does."
    if encoder.scale == "none" and encoder.deviations.max(initial=0) > 30:
        name = encoder.feature_names[int(encoder.deviations.argmax())]
        advice = f"Column {quoted(name)} has large values: use --scale standard."
    notices.warning(f"Nearly every row is a support vector: it may predict poorly. {advice}")


def warn_of_one_answer(model: Model, training: Figures) -> None:
    answered = np.flatnonzero(np.sum(training.get("confusion", [[]]), axis=0))
    if len(answered) == 1 and not model.machine.learnt_nothing:
        linear = model.settings.kernel == "linear"
        notices.warning(
            f"The model answers {quoted(training['classes'][answered[0]])} for every training "
            f"row. Try {'--kernel rbf, ' if linear else ''}--class-weight balanced or `svm tune`."
        )


def announce_scaling(model: Model) -> None:
    schema = model.schema
    if (schema.numeric or schema.sparse_width) and model.settings.kernel != "precomputed":
        notices.info(f"Scaling: {SCALES[model.encoder.scale]}.")
