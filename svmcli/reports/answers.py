"""What `svm predict` writes for each row."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from svmcli.errors import UsageError
from svmcli.kernels.features import Array
from svmcli.model.model import Model
from svmcli.reports import metrics
from svmcli.reports.loss import Columns, with_ids
from svmcli.reports.reasons import Reasons
from svmcli.runtime import Control
from svmcli.table.dataset import Dataset


@dataclass(frozen=True)
class Sheet:
    """The columns that are wanted beside the prediction."""

    model: Model
    scores: bool = False
    probability: bool = False
    reasons: Reasons | None = None

    def in_order(self, chunks: Iterable[Dataset], control: Control) -> Iterator[Columns]:
        exact = self.scores or self.reasons is not None
        for data, scores in self.model.score_chunks(chunks, control, exact=exact):
            yield with_ids(data, self._answers(data, scores, control))

    def ranked(
        self, chunks: Iterable[Dataset], positive: int | None, control: Control
    ) -> Iterator[Columns]:
        """The likeliest of the positive class first, or the largest regression value."""
        model, rule = self.model, self.model.machine.rule
        if positive is None and rule.n_functions > 1:
            raise UsageError("With more than two classes, --rank needs --positive CLASS.")
        parts, keys = [], []
        for data, scores in model.score_chunks(chunks, control):
            parts.append(with_ids(data, {"row": data.rows} | self._answers(data, scores, control)))
            if rule.n_functions == 1:
                keys.append(-scores[:, 0] if positive == 0 else scores[:, 0])
            elif model.calibration is None:
                keys.append(metrics.rankings(rule, scores)[:, positive])
            else:
                keys.append(model.probabilities(scores)[:, positive])
        order = np.argsort(-np.concatenate(keys), kind="stable")
        yield {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}

    def _answers(self, data: Dataset, scores: Array, control: Control) -> Columns:
        model = self.model
        columns = {"prediction": model.predictions(scores)}
        if self.scores:
            names = [f"score_{name}" for name in model.function_names]
            columns.update(zip(names if len(names) > 1 else ["score"], scores.T, strict=True))
        if self.probability:
            names = [f"p_{name}" for name in model.classes]
            columns.update(zip(names, model.probabilities(scores).T, strict=True))
        if self.reasons is not None:
            columns |= self.reasons.columns(data, scores, control)
        return columns
