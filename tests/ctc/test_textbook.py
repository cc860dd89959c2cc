"""The published results of three decoders on one random matrix. Each digit is a token."""

import numpy as np
import pytest

from beamcli import Decoder

BEST_PATHS = """
1351534345313 -29.261798
1351534335313 -29.279020
13515342345313 -29.300726
151534345313 -29.310307
13515342335313 -29.317949
151534335313 -29.327530
135154345313 -29.331573
13551534345313 -29.332632
13541534345313 -29.334649
1351534345313 -29.339695
13521534345313 -29.339823
135154335313 -29.348795
1515342345313 -29.349236
13551534335313 -29.349854
135153434533 -29.350803
13541534335313 -29.351872
1351534335313 -29.356918
13521534335313 -29.357046
1351534545313 -29.363803
1515342335313 -29.366458
"""
# The masses of the alignments that end in a blank, and of the others
BEST_PREFIXES = """
154134523 -18.189864 -17.613678
154534523 -18.196365 -17.621013
154134513 -18.317019 -17.666630
154534513 -18.323388 -17.674125
154134323 -18.415808 -17.862744
154134353 -18.366423 -17.898463
154534323 -18.422243 -17.870026
154534353 -18.372199 -17.905130
154134543 -18.457066 -17.880630
154534543 -18.462614 -17.887596
154134532 -18.458942 -17.951423
154534532 -18.464527 -17.958629
154134313 -18.540858 -17.920590
154534313 -18.547146 -17.928030
1541345323 -19.325468 -17.689203
1545345323 -19.328749 -17.694106
154134534 -18.796990 -17.945090
154534534 -18.803586 -17.952584
154343523 -19.181532 -17.859420
1541345232 -19.439349 -17.884502
"""


@pytest.fixture(scope="module")
def matrix():
    logits = np.random.RandomState(1111).random([20, 6])
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def rows(published):
    return [
        (tuple(map(int, tokens)), *(pytest.approx(float(score), abs=2e-6) for score in scores))
        for tokens, *scores in map(str.split, published.strip().splitlines())
    ]


def test_greedy(matrix):
    (best,) = Decoder(decoder="greedy", show_path=True).decode(matrix).nbest
    assert best.path == (1, 3, 5, 5, 5, 5, 1, 5, 3, 4, 4, 3, 0, 4, 5, 0, 3, 1, 3, 3)
    assert (best.text, best.score) == (
        "1 3 5 1 5 3 4 3 4 5 3 1 3",
        pytest.approx(-29.261797539205567, abs=1e-9),
    )


def test_path_beam(matrix):
    found = Decoder(decoder="beam", beam_width=100, nbest=20, keep_duplicates=True).decode(matrix).nbest
    assert [(path.tokens, path.score) for path in found] == rows(BEST_PATHS)


def test_prefix_beam(matrix):
    found = Decoder(beam_width=100, nbest=20, no_prune=True).decode(matrix).nbest
    assert [(each.tokens, each.log_p_blank, each.log_p_nonblank) for each in found] == rows(BEST_PREFIXES)
    assert Decoder(beam_width=100).decode(matrix).text == found[0].text
