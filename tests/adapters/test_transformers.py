import json
import subprocess
import sys

import numpy as np
import pytest

from beamcli.adapters import pyctcdecode
from tests.adapters.libraries import (
    LABELS,
    LM,
    LOGITS,
    OPENING,
    SAMPLE,
    TEXT,
    assert_same_words,
    real_pyctcdecode,
)

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
ours = pytest.importorskip("beamcli.adapters.transformers")

AUDIO = np.random.default_rng(0).normal(size=16_000).astype(np.float32)
# One alignment each of "PUT THE BREAD IN THE" and, less likely, "PUT THE BREAD ON THE"
SHARP = 15 * np.eye(len(LABELS), dtype=np.float32)[OPENING.argmax(axis=1)]
SHARP[SHARP[:, LABELS.index("I")] > 0, LABELS.index("O")] = 12


def parts():
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(SAMPLE / "vocab.json"))
    return {"feature_extractor": transformers.Wav2Vec2FeatureExtractor(), "tokenizer": tokenizer}


def processor_of(library, decoders):
    return library.Wav2Vec2ProcessorWithLM(
        **parts(), decoder=decoders.build_ctcdecoder(LABELS, LM, alpha=0.4)
    )


@pytest.fixture(scope="module")
def both():
    return processor_of(transformers, real_pyctcdecode()), processor_of(ours, pyctcdecode)


@pytest.mark.parametrize(
    "options",
    [{}, {"n_best": 2, "output_word_offsets": True}, {"hotwords": ["BREAD"], "hotword_weight": 2.0}],
    ids=str,
)
def test_outputs_have_the_same_fields_and_values(both, options):
    batch = np.full((2, len(SHARP) + 5, len(LABELS)), -100, np.float32)
    batch[:, : len(SHARP)] = SHARP
    for call in (
        lambda processor: processor.decode(SHARP, **options),
        lambda processor: processor.batch_decode(batch, num_processes=1, **options),
    ):
        theirs, mine = map(call, both)
        assert (list(mine), mine.text, mine.word_offsets) == (list(theirs), theirs.text, theirs.word_offsets)
        np.testing.assert_allclose(mine.to_tuple()[1:3], theirs.to_tuple()[1:3], atol=0.05)


def test_audio_and_text_are_prepared_alike(both):
    theirs, mine = (each(AUDIO, sampling_rate=16_000, text="THE TEA", return_tensors="np") for each in both)
    np.testing.assert_equal(dict(mine), dict(theirs))


def test_both_save_the_same_folder_and_the_adapter_loads_it(both, tmp_path):
    def contents(processor, folder):
        processor.save_pretrained(str(folder))
        files = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}
        return {name: json.loads(data) if name.suffix == ".json" else data for name, data in files.items()}

    assert contents(both[0], tmp_path / "theirs") == contents(both[1], tmp_path / "mine")
    loaded = ours.Wav2Vec2ProcessorWithLM.from_pretrained(tmp_path / "theirs", beta=2.0)
    assert (loaded.language_model.alpha, loaded.language_model.beta) == (0.4, 2)
    assert loaded.decode(LOGITS).text == TEXT


def test_it_needs_neither_pyctcdecode_nor_kenlm(tmp_path):
    processor_of(ours, pyctcdecode).save_pretrained(tmp_path)
    program = (
        "import sys, numpy; sys.modules.update(pyctcdecode=None, kenlm=None)\n"
        "from beamcli.adapters.transformers import Wav2Vec2ProcessorWithLM as Processor\n"
        "print(Processor.from_pretrained(sys.argv[1]).decode(numpy.load('sample_data/posteriors.npy')).text)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path], cwd=SAMPLE.parent, text=True)
    assert output.strip() == TEXT


def test_a_decoder_that_lacks_the_tokenizers_letters_is_refused():
    with pytest.raises(ValueError, match="'Z'"):
        ours.Wav2Vec2ProcessorWithLM(**parts(), decoder=pyctcdecode.build_ctcdecoder(LABELS[:-1]))


class Replay(transformers.Wav2Vec2ForCTC):
    """Hears the sample's frames, whose numbers the audio holds."""

    def forward(self, input_values, **_):
        frames = input_values[:, :: self.config.inputs_to_logits_ratio].long()
        return transformers.modeling_outputs.CausalLMOutput(logits=torch.from_numpy(LOGITS)[frames])


@pytest.mark.parametrize("chunking", [{}, {"chunk_length_s": 1.2, "stride_length_s": 0.2}], ids=str)
def test_a_pipeline_gives_the_same_words_and_times(chunking):
    small = {"hidden_size": 16, "num_hidden_layers": 0, "conv_dim": (4,) * 7, "num_attention_heads": 1}
    model = Replay(transformers.Wav2Vec2Config(**small))
    given = parts() | {"feature_extractor": transformers.Wav2Vec2FeatureExtractor(do_normalize=False)}
    audio = np.arange(len(LOGITS), dtype=np.float32).repeat(model.config.inputs_to_logits_ratio)

    def program(library):
        decoder = library.build_ctcdecoder(LABELS, LM)
        pipeline = transformers.pipeline("automatic-speech-recognition", model, decoder=decoder, **given)
        return pipeline(audio, return_timestamps="word", decoder_kwargs={"beam_width": 20}, **chunking)

    def frames(output):
        return [(chunk["text"], np.round(np.multiply(chunk["timestamp"], 50))) for chunk in output["chunks"]]

    mine, theirs = program(pyctcdecode), program(real_pyctcdecode())
    assert mine["text"] == theirs["text"] == TEXT
    assert_same_words(frames(mine), frames(theirs))
