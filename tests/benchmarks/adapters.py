"""Each adapter beside its library, both at that library's defaults, on wav2vec2 `eval` and one thread.

Needs the packages that the `full` stage of .ci/run installs.
"""

import logging
import tempfile
from functools import partial
from pathlib import Path

import torch
import transformers

import beamcli.adapters.torchaudio
import beamcli.adapters.transformers
from beamcli.adapters import pyctcdecode
from tests.adapters.libraries import real_pyctcdecode, real_torchaudio, write_lexicon
from tests.benchmarks import peers
from tests.benchmarks.harness import COMPARISON, DATA, LM, compare, table
from tests.datasets import load_set

DATASET = load_set(DATA, "wav2vec2")


def row(work, library, program, ours, theirs):
    def on(decoder):
        return lambda matrices: list(map(partial(program, decoder), matrices))

    return compare(work, DATASET, on(ours), library, on(theirs), rounds=2)


def words_of_best_beam(decoder, matrix):
    return " ".join(word for word, _ in decoder.decode_beams(matrix)[0][2])


def words_with_offsets(processor, matrix):
    return " ".join(each["word"] for each in processor.decode(matrix, output_word_offsets=True).word_offsets)


def pyctcdecode_rows():
    libraries = pyctcdecode, real_pyctcdecode()
    decoders = [each.build_ctcdecoder(DATASET.labels, str(LM), peers.unigrams(LM)) for each in libraries]
    yield row("`decode`", "pyctcdecode", lambda decoder, matrix: decoder.decode(matrix), *decoders)
    yield row("`decode_beams`, the best one's frames", "pyctcdecode", words_of_best_beam, *decoders)
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(DATA / "wav2vec2/vocab.json"))
    processors = [
        library.Wav2Vec2ProcessorWithLM(transformers.Wav2Vec2FeatureExtractor(), tokenizer, decoder)
        for library, decoder in zip((beamcli.adapters.transformers, transformers), decoders, strict=True)
    ]
    yield row("`decode`", "transformers", lambda each, matrix: each.decode(matrix).text, *processors)
    yield row("`decode`, word offsets", "transformers", words_with_offsets, *processors)


def torchaudio_rows():
    with tempfile.TemporaryDirectory() as folder:
        lexicon = write_lexicon(Path(folder, "lexicon.txt"), peers.unigrams(LM))
        decoders = [
            library.ctc_decoder(lexicon, DATASET.labels, str(LM), blank_token="<pad>")
            for library in (beamcli.adapters.torchaudio, real_torchaudio())
        ]

        def words(decoder, matrix):
            return " ".join(decoder(torch.from_numpy(matrix)[None])[0][0].words)

        yield row("The call, with a lexicon", "torchaudio", words, *decoders)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    table(COMPARISON, pyctcdecode_rows())
    table(COMPARISON, torchaudio_rows())
