"""A fitted model: the encoding of a table, and the machine that scores it."""

from dataclasses import dataclass

import numpy as np

from svmcli.control import Control
from svmcli.data.dataset import Dataset, Schema
from svmcli.data.encoder import Encoder
from svmcli.errors import SvmError
from svmcli.features import Floats
from svmcli.machine import Machine
from svmcli.settings import Settings

ONE_CLASS_LABELS = ("outlier", "inlier")


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder
    machine: Machine
    calibration: Floats | None = None  # the parameters that turn scores into probabilities

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def settings(self) -> Settings:
        return self.machine.settings

    @property
    def classes(self) -> tuple[str, ...]:
        return ONE_CLASS_LABELS if self.settings.task == "one-class" else self.schema.classes

    @property
    def function_names(self) -> list[str]:
        rule, classes = self.machine.rule, self.classes
        if rule.scheme == "ovo":
            return [f"{classes[j]}_vs_{classes[i]}" for i, j in rule.pairs]
        return ["score"] if rule.n_functions == 1 else list(classes)

    def score_rows(
        self, data: Dataset, control: Control | None = None, *, exact: bool = True
    ) -> Floats:
        """Rows x decision functions. Without `exact`, they serve for predictions only."""
        score = self.machine.scores if exact else self.machine.decisive_scores
        scores = score(self.encoder.encode(data), control)
        if not (finite := np.isfinite(scores).all(axis=1)).all():
            raise SvmError(
                f"Row {data.rows[finite.argmin()]} holds a value so large that its score "
                "overflows. Check that row."
            )
        return scores

    def predictions(self, scores: Floats) -> Floats:
        """Labels as text, or regression values."""
        predicted = self.machine.rule.predict(scores)
        return np.array(self.classes, object)[predicted] if self.classes else predicted
