import json
import pickle
import shutil
import sys

import numpy as np
import pytest

from beamcli import Decoder, InputError
from beamcli.formats.settings_file import write_settings
from tests.formats.test_vocabulary import write

VOCAB = {"/": 0, "A": 1, "~": 2, "|": 3, "?": 4}
CONFIG = {"pad_token": "~", "word_delimiter_token": "/", "unk_token": "?", "do_lower_case": True}
PATH = [1, 2, 1, 0, 3]


def test_a_processor_folder_gives_its_tokens_model_and_weights(tmp_path, sample):
    weights = {"alpha": 0.7, "beta": 1.5, "score_boundary": False}
    files = {
        "vocab.json": {"a": {"x": 0}, "b": VOCAB},
        "tokenizer_config.json": CONFIG | {"pad_token": {"content": "~"}, "target_lang": "b"},
        "language_model/attrs.json": weights,
        "language_model/3gram.arpa": "",
    }
    write(tmp_path, files)
    model = shutil.copy(sample / "lm.arpa", tmp_path / "language_model/3gram.bin")
    settings = Decoder(vocab=tmp_path).settings
    assert {name: getattr(settings, name) for name in weights} == weights
    assert model.name in str(settings.lm)
    assert Decoder(vocab=tmp_path, lm=None).decode(np.eye(5)[[*PATH, 4]]).text == "aa |"


def test_a_tokenizer_or_its_processor_gives_the_text_that_it_decodes(tmp_path):
    transformers = pytest.importorskip("transformers")
    path = write(tmp_path, {"vocab.json": json.dumps(VOCAB)})
    tokenizer = transformers.Wav2Vec2CTCTokenizer(path, **CONFIG)
    processor = transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), tokenizer)
    decoder = Decoder(vocab=processor)
    write_settings(tmp_path / "settings.toml", decoder.settings)
    copies = [pickle.loads(pickle.dumps(decoder)), Decoder(tmp_path / "settings.toml")]
    for each in (decoder, Decoder(vocab=tokenizer), *copies):
        assert each.decode(np.eye(len(tokenizer))[PATH]).text == tokenizer.decode(PATH) == "aa |"


def test_a_sentencepiece_tokenizer_has_its_blank_last(tmp_path, sample):
    sentencepiece = pytest.importorskip("sentencepiece")
    sentencepiece.SentencePieceTrainer.train(
        input=sample / "corpus.txt", model_prefix=tmp_path / "m", vocab_size=99, minloglevel=2
    )
    tokenizer = sentencepiece.SentencePieceProcessor(str(tmp_path / "m.model"))
    path = [column for token in tokenizer.encode("THE BREAD") for column in (token, 99)]
    assert Decoder(vocab=tokenizer).decode(np.eye(100)[path]).text == "THE BREAD"


@pytest.mark.parametrize("name", ["data/vocb", "dta/vocab.json", "a/b/c", "vocb"])
def test_a_mistyped_path_is_not_taken_for_a_hub_id(tmp_path, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    with pytest.raises(InputError, match="No such file"):
        Decoder(vocab=name)


@pytest.mark.models
def test_a_hub_id_gives_its_vocabulary():
    decoder = Decoder(vocab="facebook/wav2vec2-base-960h")
    assert decoder.decode(np.eye(32)[[6, 11, 5, 4, 7]]).text == "THE A"
