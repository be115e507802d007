"""A scanner for regular LIBSVM text. It gives up on anything else, and the caller reads that."""

import numpy as np

from svmcli.kernels.features import Array
from svmcli.kernels.jit import compiled

NEWLINE, SPACE, HASH, PLUS, MINUS, POINT, ZERO, NINE, COLON = b"\n #+-.09:"
INDEX_DIGITS = 9  # any such index fits in 32 bits
# A whole number of 15 digits and these powers are exact, so one division rounds correctly.
EXACT_DIGITS = 15
POWERS = np.array([float(10**power) for power in range(23)])


@compiled
def scan(
    text: Array, labels: Array, ends: Array, indices: Array, values: Array, unread: Array
) -> int:
    """Fill the arrays from text that ends in a newline. Returns the unread values' count, or -1.

    `labels` gets each label's span. `unread` gets the position and span of each value that is
    not a short decimal.
    """
    at = pairs = skipped = 0
    for row in range(len(labels)):
        labels[row, 0] = at
        while text[at] > SPACE and text[at] != COLON and text[at] != HASH:
            at += 1
        labels[row, 1] = at
        if at == labels[row, 0] or text[at] > SPACE:
            return -1
        while True:
            while text[at] == SPACE:
                at += 1
            if text[at] == NEWLINE:
                break
            start, index = at, 0
            while ZERO <= text[at] <= NINE:
                index, at = index * 10 + (text[at] - ZERO), at + 1
            if not 0 < at - start <= INDEX_DIGITS or text[at] != COLON:
                return -1
            start = at = at + 1
            if text[at] == PLUS or text[at] == MINUS:
                at += 1
            first, point, whole, digits = at, -1, 0, 0
            while ZERO <= text[at] <= NINE or (text[at] == POINT and point < 0):
                if text[at] == POINT:
                    point = at
                else:
                    whole = whole * 10 + (text[at] - ZERO)
                    if whole != 0 or digits > 0:  # leading zeros do not count
                        digits += 1
                at += 1
            decimals = at - point - 1 if point >= 0 else 0
            short = digits <= EXACT_DIGITS and decimals < len(POWERS)
            has_digit = at - first > (1 if point >= 0 else 0)
            if short and has_digit and text[at] <= SPACE:
                values[pairs] = (-whole if text[start] == MINUS else whole) / POWERS[decimals]
            else:
                while text[at] > SPACE:
                    at += 1
                unread[skipped, 0], unread[skipped, 1], unread[skipped, 2] = pairs, start, at
                skipped += 1
            indices[pairs] = index
            pairs += 1
        at += 1
        ends[row + 1] = pairs
    return skipped
