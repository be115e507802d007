"""What Python users call. The commands call the same functions.

A source is a path, a glob, a DataFrame, a 2-d array or a sparse matrix. Keywords that are not
named here are the fields of `Settings` and `ReadOptions`.
"""

from svmcli.api.scoring import evaluate, explain, hyperplane_loss, labelled_rows, loss, predict
from svmcli.api.training import Fit, train
from svmcli.api.tuning import tune

__all__ = [
    "Fit",
    "evaluate",
    "explain",
    "hyperplane_loss",
    "labelled_rows",
    "loss",
    "predict",
    "train",
    "tune",
]
