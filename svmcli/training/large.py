"""Linear classifiers on tables larger than memory: screening over chunks on disk or a cluster."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from svmcli.errors import notices
from svmcli.io.sources import Source, paths_of
from svmcli.kernels.features import Array, Features
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.machine import Support
from svmcli.model.model import Model
from svmcli.runtime import Control, bands
from svmcli.settings import ReadOptions, Settings
from svmcli.solvers.linear import screening
from svmcli.solvers.linear.blocks import BLOCK_TERMS, Pass, added
from svmcli.solvers.linear.linear_problem import LinearProblem
from svmcli.table import chunks as table
from svmcli.table.encoder import Encoder
from svmcli.training import subproblems
from svmcli.training.cluster import ClusterStore
from svmcli.training.examples import Examples, class_weights, classes_to_fit, resolve_cost
from svmcli.training.formulations import terms_of
from svmcli.training.stores import DiskStore, Store

# Memory for each byte of a text table: at the least, and as a fit usually needs it.
LEAST_BYTES, USUAL_BYTES = 2, 10
PACKING = {".gz": 4, ".parquet": 5}  # how much smaller than text such files tend to be
MOST_STEPS = 2000
SUPPORT_LISTED = 100_000


def can_stream(source: Source, settings: Settings) -> bool:
    plain = settings.task == "classify" and not (settings.nu or settings.hard_margin)
    form = settings.kernel, settings.backend, settings.loss, settings.penalty
    return plain and form == ("linear", "native", "hinge", "l2") and bool(_text_size(source))


def needs_streaming(source: Source, settings: Settings, control: Control) -> bool:
    """Refuses at once a table that can neither be streamed nor held."""
    size = _text_size(source)
    if can_stream(source, settings):
        return bool(control.cluster) or not control.has_memory(USUAL_BYTES * size)
    control.require_memory(
        LEAST_BYTES * size,
        "This fit holds the whole table, and",
        "Raise --memory, train on a sample of the rows, or fit a linear classifier (perhaps with "
        "--expand 2), which reads a table of any size in pieces.",
    )
    return False


def _text_size(source: Source) -> int:
    files = [path for path in paths_of(source) if path.is_file()]
    return sum(path.stat().st_size * PACKING.get(path.suffix.lower(), 1) for path in files)


def fit_large(
    source: Source, options: ReadOptions, settings: Settings, control: Control
) -> tuple[Model, float]:
    """The model, and the seconds spent on reading."""
    started = time.perf_counter()
    table.plan(source, options)  # refuses what cannot be read in parts
    place = "on the cluster's workers" if control.cluster else "in a temporary file, not in memory"
    notices.info(f"Keeping the table {place}.")
    store: Store = ClusterStore(control) if control.cluster else DiskStore(control)
    with closing(store), control.blas_threads(1):
        encoder, load = table.read(source, options, store, settings.scale, settings.expand)
        reading = time.perf_counter() - started
        named = encoder.schema.classes
        (totals,) = store.total(partial(_class_totals, load))
        classes = classes_to_fit(settings, named, totals)
        totals = totals[[named.index(name) for name in classes]]
        encoder = replace(encoder, schema=replace(encoder.schema, classes=classes))
        settings = resolve_cost(settings, float(totals.sum()))
        rule, weights = (
            DecisionRule.of(settings, len(classes)),
            class_weights(settings, classes, totals),
        )
        # Measured from the medians, unscaled columns such as timestamps lose no digits.
        origin = (encoder.medians - encoder.center) / encoder.spread * settings.bias
        origin = np.array([origin[list(product)].prod() for product in encoder.products])
        store.convert(partial(_encoded, load, encoder, origin, rule))
        forms = [
            _Form(settings, rule, weights, position) for position in range(subproblems.count(rule))
        ]
        answers = [_solve(store, form, control) for form in forms]
        support = _support(store, list(zip(forms, answers, strict=True)), origin)
    pieces = [_piece(answer, settings, support.vectors.width, origin) for answer in answers]
    return Model(
        encoder, subproblems.assemble(pieces, settings, rule, weights, support, None)
    ), reading


def _class_totals(load: table.Loader, chunk: table.Chunk) -> tuple[Array]:
    data = load(chunk)
    assert data.labels is not None
    return (np.bincount(data.labels, data.weights, len(data.schema.classes)).astype(float),)


def _encoded(
    load: table.Loader, encoder: Encoder, origin: Array, rule: DecisionRule, chunk: table.Chunk
) -> list[Examples]:
    """The chunk's rows that count, in blocks with about as many hinge terms as stay in cache."""
    data = load(chunk).with_classes(encoder.schema.classes)
    assert data.labels is not None
    data = data.take(
        np.flatnonzero((data.labels >= 0) & (data.weights is None or data.weights > 0))
    )
    height = BLOCK_TERMS // (rule.n_classes - 1) + 1
    blocks = [data.take(band) for band in bands(len(data), height, 1)]
    return [
        Examples(encoder.encode(b).shifted(origin), b.labels, b.weights, b.rows, b.schema.classes)
        for b in blocks
    ]


@dataclass(frozen=True, eq=False)
class _Form:
    """One part of the fit, as a way to turn a block of rows into hinge terms."""

    settings: Settings
    rule: DecisionRule
    class_weights: Array
    position: int

    def problem(self, block: Examples) -> tuple[LinearProblem, Array]:
        (part,) = subproblems.split(block, self.rule, self.class_weights, only=self.position)
        terms = terms_of(part, self.settings, self.settings.C or 1.0)
        return LinearProblem(part.loaded().source, terms), part.index

    def each(self, work: Pass, chunk: list[Examples]) -> list[Any]:
        return list(self._results(work, chunk))

    def total(self, work: Pass, chunk: list[Examples]) -> Any:
        return added(self._results(work, chunk))

    def _results(self, work: Pass, chunk: list[Examples]) -> Iterable[Any]:
        problems = ((int(block.rows[0]), self.problem(block)[0]) for block in chunk)
        return (work(key, problem) for key, problem in problems if len(problem.terms))


@dataclass(frozen=True, eq=False)
class _StoredBlocks:
    store: Store
    form: _Form

    def each(self, work: Pass) -> Iterable[Any]:
        return (item for found in self.store.each(partial(self.form.each, work)) for item in found)

    def total(self, work: Pass) -> Any:
        return self.store.total(partial(self.form.total, work))


def _solve(store: Store, form: _Form, control: Control) -> screening.Answer:
    blocks = _StoredBlocks(store, form)
    sample, *_ = blocks.each(_first_term)
    size = sample.penalised.size
    control.require_memory(
        8 * size**2 * (4 * control.threads + 4),
        f"Streaming a fit of {size:,} weights",
        "Raise --memory, or --ignore columns with very many categories.",
    )
    bytes_a_term = 32 * sample.features.cells + 1000
    return screening.solve(
        blocks,
        sample,
        control.bytes_allowed // bytes_a_term,
        form.settings.tol,
        control,
        MOST_STEPS,
    )


def _first_term(key: int, block: LinearProblem) -> LinearProblem:
    return block.take(np.arange(1))


def _piece(
    answer: screening.Answer, settings: Settings, width: int, origin: Array
) -> subproblems.SubproblemFit:
    weights, bias = answer.v[:, :width], answer.v[:, width:].sum(axis=1)
    return subproblems.SubproblemFit(
        support=np.empty(0, np.intp),
        alpha=None,
        coefficients=None,
        weights=weights,
        bias=bias - weights[:, : len(origin)] @ origin,
        products=weights @ weights.T,
        cost=settings.C or 1.0,
        primal=answer.primal,
        dual=answer.dual,
        finished=False,  # the gap alone decides
    )


Solved = list[tuple[_Form, screening.Answer]]


def _support(store: Store, solved: Solved, origin: Array) -> Support:
    """All support vectors are counted, but only the first are listed."""

    def swept(work: Callable[[Examples, Array], Any]) -> list[Any]:
        return [item for found in store.each(partial(_with_alphas, work, solved)) for item in found]

    keys, counts = np.array(swept(_counted)).T
    before = dict(zip(keys.tolist(), (counts.cumsum() - counts).tolist(), strict=True))
    *columns, vectors = zip(*swept(partial(_listed, before)), strict=True)
    rows, labels, alpha = map(np.concatenate, columns)
    return Support(
        int(counts.sum()), rows, labels, alpha, Features.stack(list(vectors)).shifted(-origin)
    )


def _with_alphas(
    work: Callable[[Examples, Array], Any], solved: Solved, chunk: list[Examples]
) -> list[Any]:
    results = []
    for block in chunk:
        alpha = np.zeros(len(block))
        for form, answer in solved:
            problem, index = form.problem(block)
            if len(index):
                by_term = answer.alpha(int(block.rows[0]), problem)
                alpha[index] += np.bincount(problem.terms.row, by_term, len(index))
        results.append(work(block, alpha))
    return results


def _counted(block: Examples, alpha: Array) -> tuple[int, int]:
    return int(block.rows[0]), int(np.count_nonzero(alpha))


def _listed(before: dict[int, int], block: Examples, alpha: Array) -> tuple[Any, ...]:
    assert block.labels is not None
    earlier = before[int(block.rows[0])]
    index = np.flatnonzero(alpha)[: max(0, SUPPORT_LISTED - earlier)]
    return block.rows[index], block.labels[index], alpha[index], block.features.take(index[:0])
