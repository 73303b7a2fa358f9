"""Random numbers as a pure function of a seed and a place, so that no back end, batch or block can change them.

The generator is Threefry-2x32 (Salmon et al., 2011), JAX's own. Unlike NumPy's, it runs on many seeds at once.
"""

from mdlbench.arrays import Array, namespace

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


def uniform(seed: Array, stream: Array, place: Array) -> Array:
    """Numbers in [0, 1) as float32, for integer arrays that broadcast."""
    xp = namespace(seed, stream, place)
    high, low = (seed >> 32).astype(xp.uint32), seed.astype(xp.uint32)
    keys = (high, low, high ^ low ^ 0x1BD11BDA)
    first, second = stream.astype(xp.uint32) + high, place.astype(xp.uint32) + low
    for turn in range(1, 6):
        for bits in _ROTATIONS[1 - turn % 2]:
            first = first + second
            second = (second << bits | second >> 32 - bits) ^ first
        first, second = first + keys[turn % 3], second + (keys[(turn + 1) % 3] + turn)
    return ((first ^ second) >> 9).astype(xp.float32) * 2.0**-23
