"""A fitted model: the encoding of a table, and the machine that scores it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array
from svmcli.model.machine import Machine
from svmcli.model.origin import Origin
from svmcli.model.probability import Calibration, decide
from svmcli.runtime import Control
from svmcli.settings import ReadOptions, Settings
from svmcli.table.columns import narrowed
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.drift import watched
from svmcli.table.encoder import Encoder

ONE_CLASS_LABELS = ("outlier", "inlier")
SCORE_CELLS = 2**20  # held at a time: one-vs-one has a score for each pair of classes


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder
    machine: Machine
    calibration: Calibration | None = None
    origin: Origin | None = None  # a model of format 1 has none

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

    def predict(self, source: Any, **reading: Any) -> Array:
        """A label (as text) or a regression value for each row of a DataFrame, array or file."""
        return self._for_each_row(self.predictions, source, reading, exact=False)

    def decision_function(self, source: Any, **reading: Any) -> Array:
        """A score for each row; with several functions, a column for each of `function_names`."""
        scores = self._for_each_row(np.asarray, source, reading)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, source: Any, **reading: Any) -> Array:
        """A column of probabilities for each of `classes`."""
        return self._for_each_row(self.probabilities, source, reading)

    def score_chunks(
        self, chunks: Iterable[Dataset], control: Control | None = None, *, exact: bool = True
    ) -> Iterator[tuple[Dataset, Array]]:
        """Rows with their scores, in pieces of bounded size."""
        height = max(16, SCORE_CELLS // self.machine.rule.n_functions)
        for chunk in chunks:
            for start in range(0, max(len(chunk), 1), height):
                data = chunk if len(chunk) <= height else chunk.take(slice(start, start + height))
                yield data, self.score_rows(data, control, exact=exact)

    def score_rows(
        self, data: Dataset, control: Control | None = None, *, exact: bool = True
    ) -> Array:
        """Rows x decision functions. Without `exact`, they serve for predictions only."""
        if not len(data):
            return np.empty((0, self.machine.rule.n_functions))
        if self.calibration is not None:  # rough scores are safe only at the SVM's own boundary
            exact = True
        score = self.machine.scores if exact else self.machine.decisive_scores
        if self.settings.select:  # held-out rows of a fold still have every column
            data = narrowed(data, self.schema)
        scores = score(self.encoder.encode(data), control)
        if not (finite := np.isfinite(scores).all(axis=1)).all():
            raise SvmError(
                f"Row {data.rows[finite.argmin()]} holds a value so large that its score "
                "overflows. Check that row."
            )
        return scores

    def decide(self, scores: Array) -> Array:
        """Class positions, or regression values."""
        return decide(self.machine.rule, self.calibration, scores)

    def predictions(self, scores: Array) -> Array:
        """Labels as text, or regression values."""
        predicted = self.decide(scores)
        return np.array(self.classes, object)[predicted] if self.classes else predicted

    def probabilities(self, scores: Array) -> Array:
        return self.require_calibration().probabilities(self.machine.rule, scores)

    def with_origin(self, origin: Origin, data: Dataset | None = None) -> Model:
        """Given the training rows, it also notes which cells of its vectors were gaps."""
        support = self.machine.support
        if data is not None and len(support.vectors):
            gaps = np.isnan(narrowed(data, self.schema).numbers)
            places = data.rows.searchsorted(support.rows)
            origin = replace(origin, gaps=np.flatnonzero(gaps[places]))
        return replace(self, origin=origin)

    def require_calibration(self) -> Calibration:
        if self.calibration is None:
            raise SvmError("This model has no probabilities. Train it again with --probability.")
        return self.calibration

    def require_kernel(self) -> None:
        if self.settings.custom_kernel:
            self.machine.kernel.require_function()

    def _for_each_row(
        self,
        answer: Callable[[Array], Array],
        source: Any,
        reading: dict[str, Any],
        exact: bool = True,
    ) -> Array:
        from svmcli.table.reader import read_scoring

        chunks = read_scoring(source, self.schema, ReadOptions(**reading), labelled=False)
        scored = self.score_chunks(watched(self.encoder.profile, chunks), exact=exact)
        return np.concatenate([answer(scores) for _, scores in scored])
