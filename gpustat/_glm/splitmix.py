"""The parts of the SplitMix64 generator, for random numbers that depend only on a key."""

import numpy as np
from numpy.typing import NDArray

INCREMENT = 0x9E3779B97F4A7C15


def mix(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Apply the two multiplying rounds. The generator's last step changes only the low 33 bits."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state


def output(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return all 64 bits that the generator gives for each state."""
    mixed = mix(state)
    return mixed ^ (mixed >> np.uint64(31))
