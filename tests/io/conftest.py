import numpy as np
import pytest

from gpustat._io.checkpoint_file import CheckpointFile
from tests.support import saved
from tests.support.checkpoints import RUN


@pytest.fixture
def every_state(tmp_path):
    """Run a model in its smallest slices, and give its posterior and some of its checkpoints."""

    def run(model, wanted=12, **options):
        posterior, written = saved.states(model, **{**RUN, **options})
        paths = []
        for i in np.unique(np.linspace(0, len(written) - 1, wanted).astype(int)):
            paths.append(tmp_path / f"state{i}")
            CheckpointFile(paths[-1]).write(*written[i])
        return posterior, paths

    return run
