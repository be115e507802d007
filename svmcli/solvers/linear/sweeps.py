"""One pass of dual coordinate descent, over rows of numbers, categories and sparse cells."""

from functools import partial
from typing import Any

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.kernels.jit import compiled, inlined
from svmcli.kernels.simd import prefetch
from svmcli.solvers.problem import Terms

ROOT_STEPS = 30  # far more than the three or so that a row usually takes
AHEAD = 4  # runs, which take about as long as a read from memory

# A run is a term, or all the rivals of one row. Its norm includes the bias's constant feature.
RUN = np.dtype(
    [("norm", float), *((name, np.int32) for name in ("row", "function", "bias", "first", "end"))],
    align=True,
)
# `before` is the alpha of one sweep ago. `carried`, `slope` and `moved` are a step's scratch.
_NUMBERS = "alpha", "before", "sign", "margin", "cap", "softness", "carried", "slope", "moved"
TERM = np.dtype(
    [*((name, float) for name in _NUMBERS), ("rival", np.int32), ("awake", bool)], align=True
)


def packed(terms: Terms, norms: Array) -> tuple[Array, Array]:
    """The runs and terms that `sweep` reads, still without alphas."""
    table = np.zeros(len(terms), TERM)
    for name in "sign", "margin", "cap", "softness":
        table[name] = getattr(terms, name)
    table["rival"] = -1 if terms.rival is None else terms.rival
    table["awake"] = True
    new_row = np.diff(terms.row, prepend=-1)
    first = np.arange(len(terms)) if terms.rival is None else np.flatnonzero(new_row)
    runs = np.zeros(len(first), RUN)
    runs["first"], runs["end"] = first, np.append(first, len(terms))[1:]
    runs["row"], runs["bias"] = terms.row[first], terms.own[first]
    runs["function"] = 0 if terms.rival is None else runs["bias"]
    runs["norm"] = np.maximum(norms[runs["row"]], 1e-300)
    return runs, table


def unpacked(rows: Features) -> tuple[Any, ...]:
    """The arrays that `sweep` reads. Unsigned indices spare it the test for negative ones."""
    starts = np.zeros(len(rows) + 1, np.intp)
    columns = np.empty(0, np.int32)
    cells = np.empty(0)
    if rows.sparse is not None:
        starts, columns, cells = rows.sparse.indptr, rows.sparse.indices, rows.sparse.data
    dense, codes = np.ascontiguousarray(rows.dense), np.ascontiguousarray(rows.codes)
    columns = columns.astype(np.int32, copy=False).view(np.uint32)
    return dense, codes, rows.levels, starts.astype(np.uint64), columns, cells


@partial(inlined, fastmath={"reassoc"})  # free to add in any order, so the sum is vectorised
def _dot(rows: Any, row: int, weights: Array) -> float:
    dense, codes, levels, starts, columns, cells = rows
    of_levels = weights[dense.shape[1] :]
    of_sparse = weights[dense.shape[1] + levels :]
    total = 0.0
    for j in range(dense.shape[1]):
        total += weights[j] * dense[row, j]
    for j in range(codes.shape[1]):
        if codes[row, j] >= 0:
            total += of_levels[codes[row, j]]
    for j in range(starts[row], starts[row + 1]):
        total += of_sparse[columns[j]] * cells[j]
    return total


@inlined
def _add(rows: Any, row: int, step: float, weights: Array) -> None:
    dense, codes, levels, starts, columns, cells = rows
    of_levels = weights[dense.shape[1] :]
    of_sparse = weights[dense.shape[1] + levels :]
    for j in range(dense.shape[1]):
        weights[j] += step * dense[row, j]
    for j in range(codes.shape[1]):
        if codes[row, j] >= 0:
            of_levels[codes[row, j]] += step
    for j in range(starts[row], starts[row + 1]):
        of_sparse[columns[j]] += step * cells[j]


@compiled
def carry_on(history: Array, momentum: float) -> None:
    """Move some values on along their last change. The second row holds them as they were."""
    now, before = history[0], history[1]
    for j in range(len(now)):
        now[j], before[j] = now[j] + momentum * (now[j] - before[j]), now[j]


@inlined
def _best_alphas(terms: Any, first: int, end: int, norm: float) -> None:
    """The exact step for all the rivals of one row, written to `moved`.

    Each alpha follows from the total of the steps, which bracketed Newton steps find.
    """
    total, low, high = 0.0, -np.inf, np.inf
    for _ in range(ROOT_STEPS):
        surplus, rate = -total, 1.0
        for t in range(first, end):
            term = terms[t]
            if term.awake:
                give = 1 / (norm + term.softness)
                wanted = term.carried + (term.slope - norm * total) * give
                term.moved = min(max(wanted, 0.0), term.cap)
                surplus += term.moved - term.carried
                rate += norm * give if term.moved == wanted else 0.0
        if abs(surplus) <= 1e-3 * abs(total):
            return
        low, high = (total, high) if surplus > 0 else (low, total)
        total += surplus / rate
        if not low < total < high:
            total = (low + high) / 2


@inlined
def _fetch_ahead(rows: Any, runs: Any, terms: Any, active: Array, visit: int) -> None:
    """In random order each visit would wait for memory: for its run, then for what that names."""
    if visit + 2 * AHEAD < len(active):
        dense, codes = rows[0], rows[1]
        prefetch(runs, active[visit + 2 * AHEAD])
        soon = runs[active[visit + AHEAD]]
        # A term, or a row, may reach into the cache line in which the next one starts.
        for following in range(2):
            prefetch(terms, soon.first + following)
            prefetch(dense, soon.row + following)
            prefetch(codes, soon.row + following)


@compiled
def sweep(
    rows: Any, state: Any, constant: float, momentum: float, active: Array, resting: float
) -> tuple[int, int, float, float]:
    """Step through the `active` runs; those that stay active end up at the front.

    A term falls asleep if it lies still at a bound, held there by a slope above `resting`.
    Returns how many runs and terms stay awake, the worst violation, and the rise in their gain.
    """
    runs, terms, weights, bias = state
    staying, awake, worst, gained = 0, 0, 0.0, 0.0
    for visit, position in enumerate(active):
        _fetch_ahead(rows, runs, terms, active, visit)
        run = runs[position]
        score = _dot(rows, run.row, weights[run.function]) + bias[run.bias]
        count = 0
        for t in range(run.first, run.end):
            term = terms[t]
            if term.awake:
                value, curvature = score, run.norm + term.softness
                if term.rival >= 0:
                    value -= _dot(rows, run.row, weights[term.rival]) + bias[term.rival]
                    curvature += run.norm
                # The weights already hold this alpha, which may lie outside its box for now.
                term.carried = term.alpha + momentum * (term.alpha - term.before)
                term.slope = term.margin - term.sign * value - term.softness * term.carried
                term.moved = min(max(term.carried + term.slope / curvature, 0.0), term.cap)
                count += 1
        if count > 1:
            _best_alphas(terms, run.first, run.end, run.norm)
        own_step, awake_before = 0.0, awake
        for t in range(run.first, run.end):
            term = terms[t]
            if not term.awake:
                continue
            change = term.moved - term.alpha
            step = term.sign * (term.moved - term.carried)
            gained += change * (term.margin - term.softness * (term.alpha + change / 2))
            if change:
                worst = max(worst, abs(term.slope))
            term.awake = change != 0 or term.alpha != term.before or abs(term.slope) <= resting
            if term.awake:
                awake += 1
            term.alpha, term.before = term.moved, term.alpha
            own_step += step
            if step and term.rival >= 0:
                _add(rows, run.row, -step, weights[term.rival])
                bias[term.rival] -= constant * step
        if own_step:
            _add(rows, run.row, own_step, weights[run.function])
            bias[run.bias] += constant * own_step
        if awake > awake_before:
            active[staying] = position
            staying += 1
    return staying, awake, worst, gained


@compiled
def mark_close(
    scores: Array, bias: Array, row: Array, own: Array, rival: Array, lead: float, marked: Array
) -> None:
    """Mark the terms whose own class leads the rival by `lead` or less."""
    for t in range(len(row)):
        ours, theirs = scores[row[t], own[t]], scores[row[t], rival[t]]
        marked[t] |= ours + bias[own[t]] - theirs - bias[rival[t]] <= lead
