"""--learn-relevance: a feature counts in the kernel by how steeply a pilot fit changes along it.

The pilot always has the Laplace kernel at its usual settings. So relevance depends on the rows
alone, and a search learns it once for all the candidates of a fold.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from svmcli.kernels import slopes
from svmcli.kernels.features import Array
from svmcli.kernels.gamma import mean_distances
from svmcli.kernels.sums import KernelSums
from svmcli.model.machine import Machine
from svmcli.runtime import Control, quietly
from svmcli.settings import Settings
from svmcli.table.encoder import Encoder
from svmcli.table.transforms import ranks
from svmcli.training.defaults import resolve
from svmcli.training.examples import Examples
from svmcli.training.machines import fit_path
from svmcli.training.sampling import even_rows

PILOT_ROWS = 5000
PROBES = 2000  # rows at which slopes are measured
PROBED_CELLS = 2**22  # fewer rows of a wide table
MOST_FUNCTIONS = 500  # an even choice of more one-vs-one pairs tells the same


def learn_relevance(examples: Examples, settings: Settings, control: Control) -> Array:
    """A multiplier for each feature. The mean distance stays, so gamma keeps its meaning."""
    sample = _sample(examples, PILOT_ROWS)
    steepness = np.sqrt(_squared_slopes(sample, settings, control)[0])
    return _normalised(steepness, _distances(sample))


def with_relevance(
    encoder: Encoder, examples: Examples, settings: Settings, control: Control
) -> tuple[Encoder, Callable[[Examples], Examples]]:
    """The encoder to save, and what gives examples their relevance and that encoder's features.

    Under --scale rank, relevance also varies along a column: its map is stretched where the
    function is steep, as at a threshold.
    """
    if encoder.knots is None or encoder.ranks is None or encoder.expand > 1:
        return encoder, partial(_weighted, learn_relevance(examples, settings, control), None)
    sample = _sample(examples, PILOT_ROWS)
    squares, probes, squares_at_probes = _squared_slopes(sample, settings, control)
    before = (encoder.knots + encoder.ranks) / 2
    after = ranks.stretched(before, probes, squares_at_probes)
    # Each column keeps its mean distance, and the relevance takes up the difference.
    distances, columns = _distances(sample), slice(len(before))
    stretched = _distances(_weighted(None, (before, after), sample))
    growth = np.divide(stretched, distances, out=np.ones(len(distances)), where=distances > 0)
    after /= growth[columns, None]
    relevance = _normalised(np.sqrt(squares) * growth, distances)
    encoder = replace(encoder, ranks=2 * after - encoder.knots)
    return encoder, partial(_weighted, relevance, (before, after))


def _sample(examples: Examples, most: int) -> Examples:
    if len(examples) <= most:
        return examples
    return examples.take(even_rows(len(examples), examples.labels, len(examples.classes), most))


def _weighted(
    relevance: Array | None, moved_knots: tuple[Array, Array] | None, examples: Examples
) -> Examples:
    features = examples.features
    if moved_knots:
        features = replace(features, dense=ranks.moved(features.dense, *moved_knots))
    return replace(examples, features=features, relevance=relevance)


def _distances(examples: Examples) -> Array:
    return mean_distances(examples.features, examples.row_weights)


def _normalised(steepness: Array, distances: Array) -> Array:
    total = steepness @ distances
    return steepness * distances.sum() / total if total > 0 else np.ones(len(steepness))


def _pilot(examples: Examples, settings: Settings, control: Control) -> Machine:
    pilot = resolve(Settings(settings.task, "laplace"), examples)
    if pilot.epsilon:  # a narrower tube leaves more support vectors to show the slopes
        pilot = replace(pilot, epsilon=pilot.epsilon / 2)
    with quietly():
        return next(fit_path(examples, pilot, [pilot.C or 1.0], replace(control, on_progress=None)))


def _squared_slopes(
    examples: Examples, settings: Settings, control: Control
) -> tuple[Array, Array, Array]:
    """Their sum for each feature; the probes' numeric features, and the squares at those."""
    features = examples.features
    if features.mostly_filled and not features.levels:  # being there tells nothing of such values
        features = features.densified()
    examples = replace(examples, features=features, relevance=None)
    machine = _pilot(examples, settings, control)
    count = int(np.clip(PROBED_CELLS // examples.features.width, 100, PROBES))
    probes = _sample(examples, count)
    vectors = machine.support.vectors
    rows = probes.features
    entries = machine.coefficients
    width = vectors.dense.shape[1]
    at_probes = np.zeros((len(rows), width))
    others = np.zeros(rows.width - width)
    assert entries is not None
    if len(vectors):
        sums = KernelSums(machine.kernel, vectors, np.float32)
        kernel_values = sums.matrix(sums.pack(rows), sums.columns(sums.pack(vectors)))
        origin = np.median(rows.dense, axis=0)  # so that float32 tells values with an offset apart
        numbers = [(each.dense - origin).astype(np.float32) for each in (rows, vectors)]
        present = [slopes.as_indicators(each) for each in (rows, vectors) if len(others)]
        for own_rows, own in _functions(machine, probes):
            members = entries.vector[own]
            summands = kernel_values[own_rows].take(members, axis=1)
            summands *= entries.value[own]
            at_probes[own_rows] += slopes.numeric_squares(
                numbers[0][own_rows], numbers[1][members], summands
            )
            if present:
                others += slopes.indicator_squares(
                    present[0][own_rows], present[1][members], summands
                )
    return np.append(at_probes.sum(axis=0), others), rows.dense, at_probes


def _functions(machine: Machine, probes: Examples) -> list[tuple[Array, Array]]:
    """For each decision function, the probes that it judges and its coefficients' positions."""
    assert machine.coefficients is not None
    if machine.rule.scheme != "ovo":
        return [(np.arange(len(probes)), np.arange(len(machine.coefficients.value)))]
    assert probes.labels is not None
    functions = machine.coefficients.function
    order = functions.argsort(kind="stable")
    edges = functions[order].searchsorted(np.arange(len(machine.bias) + 1))
    firsts, seconds = np.triu_indices(machine.n_classes, 1)
    return [
        (
            np.flatnonzero((probes.labels == firsts[pair]) | (probes.labels == seconds[pair])),
            order[edges[pair] : edges[pair + 1]],
        )
        for pair in range(0, len(firsts), 1 + len(firsts) // MOST_FUNCTIONS)
    ]
