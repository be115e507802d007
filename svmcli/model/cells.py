"""A space cut into cells by a tree of hyperplanes. The kernel is 0 between different cells."""

from dataclasses import dataclass

import numpy as np

from svmcli.kernels.features import Array, Features


@dataclass(frozen=True, eq=False)
class Partition:
    """A row goes to a split's second child if x . direction > threshold, else to its first."""

    directions: Array  # splits x features
    thresholds: Array
    children: Array  # splits x 2: a later split's position, or ~cell, which is negative

    def __len__(self) -> int:
        return len(self.thresholds) + 1

    @property
    def root(self) -> int:
        return 0 if len(self.thresholds) else ~0

    def route(self, features: Features) -> Array:
        """Each row's cell."""
        cells = np.empty(len(features), np.int32)
        waiting = [(self.root, np.arange(len(features)))]
        while waiting:
            node, rows = waiting.pop()
            if node < 0:
                cells[rows] = ~node
            elif len(rows):
                high = project(features, rows, self.directions[node]) > self.thresholds[node]
                waiting += zip(self.children[node], (rows[~high], rows[high]), strict=True)
        return cells

    def refined(self, inner: list[Partition]) -> Partition:
        """With each cell cut further by its own partition. The new cells keep that order."""
        splits, cells = len(self.thresholds), 0
        outer, children = self.children.copy(), []
        for cell, partition in enumerate(inner):
            nodes = np.append(partition.root, partition.children)
            nodes += np.where(nodes < 0, -cells, splits)
            outer[self.children == ~cell] = nodes[0]
            children.append(nodes[1:].reshape(-1, 2))
            splits = splits + len(partition.thresholds)
            cells = cells + len(partition)
        return Partition(
            np.concatenate([partition.directions for partition in (self, *inner)]),
            np.concatenate([partition.thresholds for partition in (self, *inner)]),
            np.concatenate([outer, *children]),
        )


@dataclass(frozen=True, eq=False)
class Cells(Partition):
    """What a machine holds beside its support vectors, if it was fitted cell by cell."""

    bias: Array  # cells x functions
    of_vector: Array  # each support vector's cell


def project(features: Features, rows: Array, direction: Array) -> Array:
    """These rows' inner products with a direction. Few of the rows are copied at a time."""
    copies = 1 + len(rows) * features.cells // len(features) // 2**18
    with np.errstate(over="ignore", invalid="ignore"):
        parts = [features.take(band).dot(direction[None]) for band in np.array_split(rows, copies)]
    return np.concatenate(parts)[:, 0]


def members(groups: Array, count: int) -> list[Array]:
    """For each group from 0 to `count` - 1, its ascending positions in `groups`."""
    order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.bincount(groups, minlength=count).cumsum()[:-1])
