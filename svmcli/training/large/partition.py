"""Cutting rows into cells of about equal size, each time across the direction of most spread."""

import math
from collections import deque

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.model.cells import Partition, project

SAMPLE = 1000  # rows from which a direction is estimated
POWER_STEPS = 10  # enough for a direction of much spread; it need not be the very best
# No cut passes between rows that are closer than this share of their size. A row then stays in
# its cell however its inner product is rounded.
CLEARANCE = 1e-11


def grow(features: Features, size: int, relevance: Array | None) -> tuple[Partition, list[Array]]:
    """The partition, and each cell's ascending rows. Only equal rows can exceed `size`."""
    scales = np.ones(features.width) if relevance is None else relevance
    # A random direction tells any two different rows apart. Sorted along it, evenly spaced rows
    # are a fair sample, whatever the order of the file.
    random = scales * np.random.default_rng(0).normal(size=features.width)
    everyone = np.argsort(project(features, np.arange(len(features)), random))
    directions: list[Array] = []
    thresholds: list[float] = []
    links: list[int] = []  # the root, then each split's two children
    cells: list[Array] = []
    waiting = deque([everyone])  # the rows of each node that has no link yet
    while waiting:
        rows = waiting.popleft()
        cut = _best_cut(features, rows, size, scales, random) if len(rows) > size else None
        if cut is None:
            links.append(~len(cells))
            cells.append(np.sort(rows))
            continue
        direction, threshold, high = cut
        links.append(len(thresholds))
        directions.append(direction)
        thresholds.append(threshold)
        waiting += [rows[~high], rows[high]]
    partition = Partition(
        np.reshape(directions, (len(thresholds), features.width)),
        np.array(thresholds),
        np.array(links[1:], np.int64).reshape(-1, 2),
    )
    return partition, cells


def _best_cut(
    features: Features, rows: Array, size: int, scales: Array, random: Array
) -> tuple[Array, float, Array] | None:
    """A direction, a threshold and which rows lie above it; None if the rows are all equal."""
    sample = features.take(rows[:: math.ceil(len(rows) / SAMPLE)])
    count = math.ceil(len(rows) / size)
    wanted_below = len(rows) * (count // 2) // count
    for direction in (_principal_direction(sample, scales, random), random):
        heights = project(features, rows, direction)
        ordered = np.sort(heights)
        # The terms of an inner product may be far larger than their sum.
        terms = np.abs(sample.dense) @ np.abs(direction[: sample.dense.shape[1]])
        clearance = CLEARANCE * (np.median(terms) + np.abs(ordered[1:]) + np.abs(direction).max())
        possible_below = np.flatnonzero(np.diff(ordered) > clearance) + 1
        if len(possible_below):
            below = possible_below[np.abs(possible_below - wanted_below).argmin()]
            threshold = ordered[below - 1] / 2 + ordered[below] / 2
            return direction, threshold, heights > threshold
    return None


def _principal_direction(sample: Features, scales: Array, direction: Array) -> Array:
    """By power iteration, in the space that the kernel sees: each feature times its scale."""
    sample = sample.shifted(sample.dense.mean(axis=0))
    for _ in range(POWER_STEPS):
        heights = sample.dot(direction[None])
        heights -= heights.mean()
        turned = scales**2 * sample.combine(heights / (np.abs(heights).max() or 1))[0]
        if not turned.any():
            break
        direction = turned / np.abs(turned).max()
    return direction
