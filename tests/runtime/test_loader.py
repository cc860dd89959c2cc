import os

import numpy as np
import pytest

from beamcli.core.layouts.frames import Normalising
from beamcli.ctc.frames import as_frames, new_shortlist
from beamcli.runtime.loader import run


@pytest.mark.skipif(not os.environ["BEAMCLI_CHECK_BOUNDS"], reason="bounds checks are off")
def test_the_bounds_checks_catch_a_short_buffer():
    matrix = np.zeros((3, 4))
    job = Normalising(frames=as_frames(matrix), shortlist=new_shortlist(4, 0, 1), normalisers=np.empty(2))
    with pytest.raises(IndexError, match="went outside an array"):
        run("ctc.scan.normalisers", job)


def test_a_struct_refuses_an_array_that_the_kernel_would_misread():
    for wrong in np.empty(4, np.float32), np.empty(8)[::2], np.empty((2, 2)):
        with pytest.raises(TypeError, match="flat, contiguous array of float64"):
            Normalising(normalisers=wrong)
