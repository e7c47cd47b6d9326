"""Reading the NUTS state of a version-1 checkpoint, which is one array with no named sections.

Every length here is that of format version 1, and does not follow changes in the sampler.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from gpustat._io.checkpoints import Progress

_WINDOW_ENDS = (0.1, 0.3, 0.7)  # as fractions of the warm-up
_MAX_SIZE_FOR_COVARIANCES = 256
_STATISTICS = ("lp", "energy", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging")


def split(snapshot: NDArray[np.float64], size: int, chains: int, tune: int, draws: int) -> Progress:
    """Cut the array into the draws, and the sections of csrc/infer/mcmc/snapshot.h.

    The core checks the sections' lengths. `size` is the number of parameters, and the other
    arguments are the run's.
    """
    pieces: defaultdict[str, list[NDArray[np.float64]]] = defaultdict(list)
    offset = 0

    def take(section: str, count: int) -> NDArray[np.float64]:
        nonlocal offset
        pieces[section].append(snapshot[offset : offset + count])
        offset += count
        return pieces[section][-1]

    stage = int(take("schedule", 3)[0])
    stage_end = [*(int(end * tune) for end in _WINDOW_ENDS), tune, tune + draws][stage]
    take("step_size", 6)
    take("metric_window", 1)
    take("metric_centre", size)
    take("metric_root", size * size)
    products = size * size if size <= _MAX_SIZE_FOR_COVARIANCES else size
    take("metric_window", 3 * size + 2 * products)
    tree_length = 5 * size + 3
    take("trajectories", 0)  # so that the section exists even if no chain is within a transition
    for _ in range(chains):
        transitions = int(take("chains", 3 + tree_length)[0])
        if transitions < stage_end:
            leaves = int(take("trajectories", 7 + 6 * size)[1])
            take("trajectories", leaves.bit_count() * tree_length)
        recorded = max(transitions - tune, 0)
        take("draws", recorded * size)
        for name in _STATISTICS:
            take(f"recorded {name}", recorded)
    take("current_values", len(snapshot) - offset)
    take("latent", 0)
    rows = {name: pieces.pop(f"recorded {name}") for name in _STATISTICS}
    rows["draws"] = [chain.reshape(-1, size) for chain in pieces.pop("draws")]
    return Progress({section: np.concatenate(arrays) for section, arrays in pieces.items()}, rows)
