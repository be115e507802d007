"""The `model` of a model file, and the checks that its members agree."""

from svmcli.model.file.encoder_fields import ENCODER, check_encoder
from svmcli.model.file.machine_fields import MACHINE, check_machine
from svmcli.model.file.values import (
    ARRAY,
    optional,
    record,
    require,
    require_numbers,
)
from svmcli.model.model import Model
from svmcli.model.probability import n_parameters

MODEL = record(Model, encoder=ENCODER, machine=MACHINE, calibration=optional(ARRAY))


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
        require_numbers("calibration", model.calibration, n_parameters(machine.rule))
        slopes = model.calibration[: max(1, len(model.calibration) // 2)]
        require("calibration", task == "classify" and slopes.min() > 0)
