"""The `model` of a model file, and the checks that its members agree."""

from svmcli.model.file.encoder_fields import ENCODER, check_encoder
from svmcli.model.file.machine_fields import MACHINE, check_machine
from svmcli.model.file.values import (
    ARRAY,
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    list_of,
    optional,
    record,
    require,
    require_indices,
    require_numbers,
)
from svmcli.model.model import Model
from svmcli.model.origin import Origin, TrainingFile
from svmcli.model.probability import Calibration
from svmcli.settings import ReadOptions

CALIBRATION = record(
    Calibration,
    parameters=ARRAY,
    miss_costs=optional(ARRAY),
    threshold=optional(NUMBER),
    positive_share=optional(NUMBER),
    capped=FLAG,
)
READING = record(
    ReadOptions,
    delimiter=optional(TEXT),
    decimal=optional(TEXT),
    encoding=TEXT,
    header=optional(FLAG),
    group=optional(TEXT),
    sheet=optional(TEXT),
    na_label=optional(TEXT),
)
ORIGIN = record(
    Origin,
    version=TEXT,
    files=list_of(record(TrainingFile, path=TEXT, size=INTEGER, sha256=TEXT)),
    reading=READING,
    gaps=optional(ARRAY),
)
MODEL = record(
    Model,
    encoder=ENCODER,
    machine=MACHINE,
    calibration=optional(CALIBRATION),
    origin=optional(ORIGIN),
)


def check_model(model: Model) -> None:
    """Raises ValueError, naming the part that is wrong."""
    machine, classes = model.machine, model.schema.classes
    task = machine.settings.task
    require("classes", len(set(classes)) == len(classes))
    require("classes", len(classes) >= 2 if task == "classify" else not classes)
    require("classes", machine.n_classes == len(model.classes))
    require_numbers("class weights", machine.class_weights, len(classes))
    check_machine(machine, *check_encoder(model.encoder))
    if model.calibration is not None:
        require("calibration", task == "classify")
        _check_calibration(model.calibration, len(classes))
    if model.origin is not None and (gaps := model.origin.gaps) is not None:
        cells = len(machine.support.rows) * len(model.schema.numeric)
        require_indices("gaps", gaps, cells, gaps.size)


def _check_calibration(calibration: Calibration, classes: int) -> None:
    require_numbers("calibration", calibration.parameters, 2 * classes)
    require("calibration", calibration.parameters[:classes].min() > 0)
    if calibration.miss_costs is not None:
        require_numbers("miss costs", calibration.miss_costs, classes)
        require("miss costs", calibration.miss_costs.min() > 0)
    for share in (calibration.threshold, calibration.positive_share):
        require("threshold", share is None or (classes == 2 and 0 <= share <= 1))
