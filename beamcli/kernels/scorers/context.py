"""How likely the language model finds the words of a context."""

import numpy as np

from beamcli.core.layouts.context import UnigramLookup
from beamcli.core.layouts.pieces import NONE, ROOT
from beamcli.core.layouts.status import DONE
from beamcli.kernels.support.jit import routine
from beamcli.kernels.support.lookup import child


@routine
def look_up_unigrams(job: UnigramLookup) -> int:
    language, node, count = job.language, ROOT, 0
    for index in range(len(job.words)):
        if job.words[index]:
            node = NONE if node == NONE else child(language.words, node, job.words[index])
        else:
            word = 0 if node == NONE else language.words[node].value
            job.unigrams[count] = language.unigrams[word] if word else -np.inf
            node, count = ROOT, count + 1
    return DONE
