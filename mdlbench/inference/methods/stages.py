"""When a method stops to show its draws, for the curve of error against time."""

import math
from collections.abc import Iterator


def stages(n_steps: int, block: int) -> Iterator[tuple[int, int, bool]]:
    """Cut the steps into blocks. Yield each one's first step and length, and whether to show the draws after it.

    They are shown after 1, 2, 4, 8, … blocks, and at the end.
    """
    count = math.ceil(n_steps / block)
    for done in range(1, count + 1):
        first = (done - 1) * block
        yield first, min(block, n_steps - first), done == count or done.bit_count() == 1
