import multiprocessing
import weakref
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from beamcli import Decoder
from beamcli.jobs.utterances import Utterance
from beamcli.jobs.workers import decode_utterances
from tests.emulators import UNDER_WINE
from tests.jobs.spoken import LABELS, spoken


def test_large_matrices_are_not_held_together():
    alive, most = [], 0

    def load():
        nonlocal most
        matrix = np.tile(spoken("AB"), (4000, 1))
        alive.append(weakref.ref(matrix))
        most = max(most, sum(reference() is not None for reference in alive))
        return matrix

    utterances = [Utterance(str(number), load) for number in range(8)]
    outcomes = list(decode_utterances(Decoder(vocab=LABELS, decoder="greedy"), utterances, 1, count=1000))
    assert [result.text for _, result in outcomes] == ["AB" * 4000] * 8
    assert most <= 2


@pytest.fixture
def work(sample):
    decoder = Decoder(vocab=sample / "vocab.json", lm=sample / "lm.arpa", hotwords=["tea"], nbest=3)
    matrices = list(np.load(sample / "eval.npz").values())[:4]
    return decoder, matrices, decoder.decode_batch(matrices)


@pytest.mark.skipif(UNDER_WINE, reason="ProcessPoolExecutor hangs under Wine")
def test_a_decoder_travels_to_spawned_processes(work):
    decoder, matrices, expected = work
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.map(decoder.decode, matrices)) == expected


def test_a_decoder_travels_to_a_dask_cluster(work):
    distributed = pytest.importorskip("distributed")
    decoder, matrices, expected = work
    addresses = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster,
        distributed.Client(cluster) as client,
    ):
        shared = client.scatter(decoder, broadcast=True, hash=False)
        futures = [client.submit(Decoder.decode, shared, matrix) for matrix in matrices]
        assert client.gather(futures) == expected
