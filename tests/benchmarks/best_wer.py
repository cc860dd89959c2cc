"""The best WER on wav2vec2: a mixed model, each chapter's text as context, and GPT-2 rescoring together.

    python -m tests.benchmarks.best_wer [--nbest N] [--model NAME]

Needs BEAMCLI_TEST_DATA. The first pass has default settings, and the rescoring weights come from `tune`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from beamcli import Decoder, Rescorer, train_lm
from beamcli.evaluation.rescore_weights import fit_weights
from beamcli.formats.transcripts.files import read_transcripts
from beamcli.sequence.rescoring import rerank
from tests.benchmarks.harness import DATA, LM, oracle_wer, wer

CHAPTERS = {path.stem: path.read_text() for path in sorted((DATA / "librispeech/domain").glob("*.txt"))}


def decoded(decoder, name, with_context=True):
    matrices = np.load(DATA / f"wav2vec2/{name}.npz")
    references = read_transcripts(DATA / f"wav2vec2/{name}.refs.txt")
    context = [CHAPTERS.get(id.rpartition("-")[0]) for id in matrices] if with_context else None
    return decoder.decode_batch(list(matrices.values()), context=context), [references[id] for id in matrices]


def show(name, results, references):
    print(f"| {name} | {wer(references, [result.text for result in results])} |", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--nbest", type=int, default=20)
    parser.add_argument("--model", default="openai-community/gpt2")
    options = parser.parse_args()
    print("| wav2vec2 `eval` | WER |\n|---|---|")
    general = Decoder(vocab=DATA / "wav2vec2/vocab.json", lm=LM)
    show("`books4`", *decoded(general, "eval", with_context=False))
    with tempfile.TemporaryDirectory() as folder:
        domain = Path(folder, "domain.arpa")
        train_lm("\n".join(CHAPTERS.values()).splitlines(), domain, order=3)
        mixed = general.replace(lm=[LM, domain])
        show("mixed with the domain's 3-gram", *decoded(mixed, "eval", with_context=False))
        show("and the chapter as context", *decoded(mixed, "eval"))
        listing = mixed.replace(nbest=options.nbest)
        (tuning, tuning_references), (results, references) = (
            decoded(listing, "tune"),
            decoded(listing, "eval"),
        )
    rescorer = Rescorer(options.model)
    weights = fit_weights(tuning, rescorer.score(tuning), tuning_references).weights
    reranked = rerank(results, rescorer.score(results), weights)
    show(f"and {options.nbest}-best lists rescored by {options.model}", reranked, references)
    oracle = oracle_wer(references, [[each.text for each in result.nbest] for result in results])
    print(f"\n{weights}; the lists' oracle WER is {oracle}.")


if __name__ == "__main__":
    main()
