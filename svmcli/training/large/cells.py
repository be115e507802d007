"""A fit in cells: an exact SVM for each, and all of them together as one machine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.model.cells import Cells, Partition, members
from svmcli.model.machine import Certificate, Coefficients, Machine, Support
from svmcli.runtime import Control
from svmcli.training.examples import Examples, Totals
from svmcli.training.large.partition import grow
from svmcli.training.recipe import Recipe
from svmcli.training.stores import Spool, Store

REGION_SHARE = 1 / 64  # of the memory, for the rows that are brought from disk at a time
WORKING_COPIES = 4  # of a region, while it is gathered, cut and fitted
MODEL_COPIES = 3  # of the support vectors, while they are joined and saved


def fit(recipe: Recipe, examples: Examples, control: Control) -> Machine:
    _require_room(examples.nbytes, control)
    partition, machines = _fit_each(recipe, examples, control)
    return _joined(partition, machines, partial(_features_of, examples))


def path(
    recipe: Recipe, examples: Examples, costs: Sequence[float], control: Control
) -> Iterator[Machine]:
    partition, cells = grow(examples.features, recipe.cell_size, recipe.kernel.relevance)
    each = replace(control, threads=1, memory=control.bytes_allowed // len(cells) or 1)
    paths = [recipe.path(examples.take(rows), costs, each) for rows in cells]
    previous: list[Machine] = []
    for _ in costs:
        with control.blas_threads(1):
            machines = control.share(next, paths)
        if machines != previous:
            machine = _joined(partition, machines, partial(_features_of, examples))
        previous = machines
        yield machine


def fit_stored(
    recipe: Recipe, store: Store, sample: Examples, totals: Totals, control: Control
) -> Machine:
    """A sample marks out regions that fit in memory. Rows are dealt to those, on disk.

    Each region is then cut into cells and fitted just as a table in memory is.
    """
    row_bytes = sample.nbytes / len(sample)
    if not recipe.cell_size:  # one cell takes all the rows
        _require_room(row_bytes * totals.rows, control)
        return recipe.fit(Examples.stack(list(store.each(lambda chunk: chunk))), control)
    region_rows = max(REGION_SHARE * control.bytes_allowed / row_bytes, 2 * recipe.cell_size)
    sampled = max(1, int(region_rows * len(sample) / totals.rows))
    regions, _ = grow(sample.features, sampled, recipe.kernel.relevance)
    partitions: list[Partition] = []
    machines: list[Machine] = []
    rows_done, model_bytes = 0, 0
    with closing(Spool()) as spool:
        dealt = list(store.each(partial(_deal, regions, spool)))
        for region in range(len(regions)):
            places, counts = zip(*(hand[region] for hand in dealt if region in hand), strict=True)
            within = control.for_stage(rows_done / totals.rows, sum(counts) / totals.rows)
            within = replace(within, memory=control.bytes_allowed - model_bytes)
            _require_room(row_bytes * sum(counts), within)
            examples = Examples.stack([spool.get(place) for place in places])
            partition, fitted = _fit_each(recipe, examples, within)
            partitions.append(partition)
            machines += fitted
            rows_done += len(examples)
            model_bytes += sum(_size(machine, row_bytes) for machine in fitted)
            _require_room_for_model(model_bytes, rows_done / totals.rows, control)

    def stored_features_of(rows: Array) -> Features:
        return Features.stack(list(store.each(lambda chunk: _features_of(chunk, rows))))

    return _joined(regions.refined(partitions), machines, stored_features_of)


def _features_of(examples: Examples, rows: Array) -> Features:
    """Of those of these row numbers that are among the examples."""
    order = np.argsort(examples.rows)
    rows = rows[np.isin(rows, examples.rows)]
    return examples.features.take(order[examples.rows.searchsorted(rows, sorter=order)])


def _deal(regions: Partition, spool: Spool, chunk: Examples) -> dict[int, tuple[int, int]]:
    """For each region with rows in this chunk: where they were put, and how many they are."""
    by_region = enumerate(members(regions.route(chunk.features), len(regions)))
    return {
        region: (spool.put(chunk.take(rows)), len(rows)) for region, rows in by_region if len(rows)
    }


def _require_room(row_bytes: float, control: Control) -> None:
    control.require_memory(
        WORKING_COPIES * row_bytes, "This fit", "Raise --memory, or use part of the rows."
    )


def _require_room_for_model(model_bytes: int, share_done: float, control: Control) -> None:
    """Refuses as soon as the model is sure not to fit, and names the size that it would reach."""
    if not control.has_memory(MODEL_COPIES * model_bytes):
        control.require_memory(
            MODEL_COPIES * model_bytes / share_done,
            "Holding and saving this model's support vectors",
            "Raise --memory, or train on part of the rows.",
        )


def _size(machine: Machine, row_bytes: float) -> int:
    assert machine.coefficients is not None
    entries = sum(array.nbytes for array in vars(machine.coefficients).values())
    return int(row_bytes * machine.support.count) + entries + machine.bias.nbytes


def _fit_each(
    recipe: Recipe, examples: Examples, control: Control
) -> tuple[Partition, list[Machine]]:
    partition, cells = grow(examples.features, recipe.cell_size, recipe.kernel.relevance)
    job = partial(_fit_cell, recipe)
    if control.cluster:  # a worker is sent its own rows only
        return partition, control.jobs(job, [examples.take(rows) for rows in cells])
    return partition, control.jobs(lambda rows, own: job(examples.take(rows), own), cells)


def _fit_cell(recipe: Recipe, examples: Examples, control: Control) -> Machine:
    """Without its vectors' values, which are copied only once, when all cells are joined."""
    machine = recipe.fit(examples, control)
    no_rows = examples.features.take(np.arange(0))
    return replace(machine, support=replace(machine.support, vectors=no_rows))


def _joined(
    partition: Partition, machines: list[Machine], features_of: Callable[[Array], Features]
) -> Machine:
    """The cells' machines as one, with its support vectors in row order."""
    supports = [machine.support for machine in machines]
    counts = [support.count for support in supports]
    rows = np.concatenate([support.rows for support in supports])
    order = np.argsort(rows)
    support = Support(
        len(rows),
        rows[order],
        np.concatenate([support.labels for support in supports])[order],
        np.concatenate([np.asarray(support.alpha) for support in supports])[order],
        features_of(rows[order]),
    )
    new_places = np.split(np.argsort(order).astype(np.int32), np.cumsum(counts)[:-1])
    cells = Cells(
        **vars(partition),
        bias=np.array([machine.bias for machine in machines]),
        of_vector=np.repeat(np.arange(len(machines), dtype=np.int32), counts)[order],
    )
    return replace(
        machines[0],
        bias=np.zeros(cells.bias.shape[1]),
        coefficients=_joined_coefficients(machines, new_places),
        support=support,
        margin_norms=np.linalg.norm([machine.margin_norms for machine in machines], axis=0),
        penalty=sum(machine.penalty for machine in machines),
        certificate=_joined_certificate(machines),
        cells=cells,
    )


def _joined_coefficients(machines: list[Machine], new_places: list[Array]) -> Coefficients:
    entries = [machine.coefficients for machine in machines if machine.coefficients is not None]
    return Coefficients(
        np.concatenate([new[own.vector] for new, own in zip(new_places, entries, strict=True)]),
        np.concatenate([own.function for own in entries]),
        np.concatenate([own.value for own in entries]),
    )


def _joined_certificate(machines: list[Machine]) -> Certificate:
    each = [machine.certificate for machine in machines]
    bounded = [own.objective * (1 - own.gap) for own in each if own.gap is not None]
    return Certificate.of(
        sum(own.objective for own in each),
        sum(bounded) if len(bounded) == len(each) else None,
        machines[0].settings.tol,
        finished=not any(own.stopped_early for own in each),
        solvers=[name for own in each for name in own.solver.split(", ")],
        iterations=[count for own in each for count in own.iterations],
    )
