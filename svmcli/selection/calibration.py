"""Gives a model probabilities, learnt from scores of rows that it was not fitted to."""

from dataclasses import replace

import numpy as np

from svmcli.errors import notices
from svmcli.model.model import Model
from svmcli.model.probability import LEAST_SLOPE, fit_calibration
from svmcli.runtime import Control
from svmcli.selection.folds import as_trained, out_of_fold
from svmcli.selection.splits import most_folds
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset

FOLDS = 5


def calibrate(model: Model, data: Dataset, settings: Settings, control: Control) -> Model:
    """The same model, with the same predictions, and a calibration."""
    data = as_trained(data, model.schema.classes)
    assert data.labels is not None
    k = max(2, min(FOLDS, most_folds(data)))
    scores = out_of_fold(model, data, settings, k, control)
    calibration = fit_calibration(model.machine.rule, scores, data.labels, data.weights)
    if (np.split(calibration, 2)[0] == LEAST_SLOPE).all():
        notices.warning(
            "On held-out rows the scores tell nothing about the class, "
            "so the probabilities hardly vary. Try `svm tune`, or more rows."
        )
    return replace(model, calibration=calibration)
