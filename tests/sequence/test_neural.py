"""Real and small random models, against transformers' own uncached pass and its `generate`."""

import json
from functools import cache

import numpy as np
import pytest

from beamcli.core.characters import normalise
from beamcli.core.errors import InputError, UsageError
from beamcli.formats.audio import read_audio
from beamcli.formats.transcripts.files import read_transcripts
from beamcli.jobs.audio_files import list_audio
from beamcli.sequence.generator import Generator
from beamcli.sequence.selection import top_tokens

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def truth():
    """Imported late, so that merely collecting these tests does not load torch."""
    pytest.importorskip("transformers")
    from tests.sequence import reference

    return reference


@pytest.fixture(scope="module")
def recordings(data):
    return [read_audio(path, 16_000) for path in list(list_audio(data / "librispeech/audio").values())[3:7]]


@cache
def loaded(name, **options):
    return Generator(name, **options)


def check(generator, reference, inputs, max_length, width=3, penalty=0.0):
    generator = generator.replace(
        max_length=max_length, beam_width=width, nbest=width, length_penalty=penalty
    )
    search = {"num_beams": width, "length_penalty": penalty, "early_stopping": "never"} if width > 1 else {}
    for given, result in zip(inputs, generator.generate_batch(inputs), strict=True):
        for each in result.nbest:
            assert each.acoustic == pytest.approx(reference.score(given, each.tokens), abs=1e-3)
            assert bool(each.truncated) == (each.tokens[-1] not in generator.model.end_tokens)
        (theirs,) = reference.generate([given], max_new_tokens=max_length, **search)
        ours = result.nbest[0]
        assert (
            ours.acoustic / len(ours.tokens) ** penalty
            >= reference.score(given, theirs) / len(theirs) ** penalty - 1e-3
        )


@pytest.mark.parametrize(("width", "penalty"), [(1, 0.0), (5, 0.0), (3, 1.0)])
def test_t5(truth, width, penalty):
    check(loaded(truth.T5), truth.Reference(truth.T5), truth.SENTENCES[:4], 40, width, penalty)


def test_gpt2(truth):
    check(loaded(truth.GPT2), truth.Reference(truth.GPT2), truth.PROMPTS[:4], 20)


def test_whisper(truth, recordings):
    check(loaded(truth.WHISPER, language="english"), truth.Reference(truth.WHISPER), recordings, 60)


def test_whisper_detects_the_language(truth, recordings):
    told = loaded(truth.WHISPER, language="english").generate_batch(recordings[:2])
    for detected, expected in zip(loaded(truth.WHISPER).generate_batch(recordings[:2]), told, strict=True):
        assert detected.text == expected.text
        assert detected.nbest[0].score == pytest.approx(expected.nbest[0].score, abs=1e-3)


def test_whisper_is_prompted_with_the_language_and_task(truth):
    reference, noise = truth.Reference(truth.WHISPER), np.random.default_rng(0).normal(0, 0.1, 8000)
    best = Generator(truth.WHISPER, language="de", task="translate", max_length=3).generate(noise).nbest[0]
    prompt = ["<|startoftranscript|>", "<|de|>", "<|translate|>", "<|notimestamps|>"]
    expected = reference.score(noise, best.tokens, reference.tokenizer.convert_tokens_to_ids(prompt))
    assert best.acoustic == pytest.approx(expected, abs=1e-3)
    with pytest.raises(UsageError, match="elvish"):
        Generator(truth.WHISPER, language="elvish")


@pytest.mark.parametrize("file", ["generation_config.json", "config.json"])
def test_whisper_s_forced_tokens_name_its_language_and_task(truth, tmp_path, file):
    reference, noise = truth.Reference(truth.WHISPER), np.random.default_rng(0).normal(0, 0.1, 8000)
    for part in reference.model, reference.tokenizer, reference.features:
        part.save_pretrained(tmp_path)
    forced = list(enumerate(reference.tokenizer.convert_tokens_to_ids(["<|de|>", "<|translate|>"]), 1))
    for name, value in {"generation_config.json": None, file: forced}.items():
        stated = json.loads((tmp_path / name).read_text())
        (tmp_path / name).write_text(json.dumps(stated | {"forced_decoder_ids": value}))

    def score(name, **prompt):
        return Generator(name, max_length=3, **prompt).generate(noise).nbest[0].acoustic

    assert score(tmp_path) == pytest.approx(score(truth.WHISPER, language="de", task="translate"))
    assert score(tmp_path, language="fr") == pytest.approx(
        score(truth.WHISPER, language="fr", task="translate")
    )


def test_hotwords_mend_a_name_and_start_no_loop(truth, data):
    said = read_transcripts(data / "librispeech" / "dev-other.refs.txt")
    (path,) = [
        path for id, path in list_audio(data / "librispeech/audio").items() if "D'ARTAGNAN" in said[id]
    ]
    plain = loaded(truth.WHISPER, language="english")
    assert "Artagnan" not in plain.generate(path).text
    assert plain.replace(hotword="D'Artagnan").generate(path).text.endswith("well, Monsieur D'Artagnan.")


def test_whisper_with_an_ngram_model_and_a_grammar(truth, sample):
    plain, speech = loaded(truth.WHISPER, language="english"), sample / "speech.flac"
    said = "put the bread in the oven and boil some water for the tea"
    assert normalise(plain.replace(lm=sample / "lm.arpa", alpha=0.5).generate(speech).text) == said
    assert normalise(plain.replace(grammar=[said, "stop"]).generate(speech).text) == said
    outside = plain.replace(grammar=["turn on the light", "stop"]).generate(speech).nbest[0]
    assert (outside.text, outside.mismatch) == (plain.generate(speech).text, True)
    forced = plain.replace(grammar=["stop"], on_mismatch="force").generate(speech).nbest[0]
    assert (normalise(forced.text), forced.truncated) == ("stop", None)


SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.3}
BART = {
    **{
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("layers", 2), ("attention_heads", 4), ("ffn_dim", 32))
    },
    **{"d_model": 32, "init_std": 0.3, "forced_eos_token_id": None, "decoder_start_token_id": 0},
}
T5 = {"d_model": 32, "d_kv": 4, "d_ff": 32, "num_layers": 2, "num_heads": 3, "decoder_start_token_id": 0}
ARCHITECTURES = {
    "gpt2": {
        "n_embd": 32,
        "n_layer": 2,
        "n_head": 4,
        "scale_attn_by_inverse_layer_idx": True,
        "initializer_range": 0.3,
    },
    "llama": SMALL | {"intermediate_size": 32, "num_key_value_heads": 2},
    "mistral": SMALL | {"intermediate_size": 32, "num_key_value_heads": 2, "sliding_window": 6},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.3},
    "t5": T5
    | {
        "feed_forward_proj": "gated-gelu",
        "relative_attention_num_buckets": 8,
        "relative_attention_max_distance": 10,
    },
    "mt5": T5,
    "bart": BART,
    "marian": BART,
    "pegasus": BART,
}


def save_random_model(folder, architecture):
    import tokenizers
    import torch
    import transformers

    words = ["<pad>", "</s>", "<unk>", *"abcdefghi"]
    backend = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: at for at, word in enumerate(words)}, "<unk>")
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", eos_token="</s>"
    ).save_pretrained(folder)
    ids = {"vocab_size": len(words), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
    config = transformers.AutoConfig.for_model(architecture, **ids, **ARCHITECTURES[architecture])
    torch.manual_seed(0)
    kind = (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )
    kind.from_config(config).save_pretrained(folder)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_other_architectures(truth, tmp_path, architecture):
    save_random_model(tmp_path, architecture)
    inputs = ["a b c d e f g h i", "c", "b a d", "h i h i", "e e"]
    for penalty in 0.0, 1.0:
        check(Generator(tmp_path), truth.Reference(tmp_path), inputs, 40, 4, penalty)


def test_long_input_is_refused_and_not_cut(truth):
    with pytest.raises(InputError, match="601 tokens and the model takes 512"):
        loaded(truth.T5).generate("house " * 600)
    with pytest.raises(InputError, match="1,024 tokens and the model takes 1,023"):
        loaded(truth.GPT2).generate(" house" * 1024)
    with pytest.raises(InputError, match="longer than the 30 s"):
        loaded(truth.WHISPER).generate(np.zeros(30 * 16_000 + 1))


def test_output_stops_flagged_where_the_positions_run_out(truth):
    best = loaded(truth.GPT2).generate(" house" * 1021).nbest[0]
    assert (len(best.tokens), best.truncated) == (3, True)


def test_no_prompt_starts_a_document(truth):
    generator = loaded(truth.GPT2).replace(max_length=3)
    assert generator.generate() == generator.generate("<|endoftext|>")


@pytest.mark.parametrize("columns", [7, 4096, 5003])
def test_top_tokens_of_a_tensor(columns):
    torch = pytest.importorskip("torch")
    scores = np.random.default_rng(columns).normal(size=(9, columns))
    scores[0, -1], scores[1, 2:7] = 9, [9, 8, 7, 6, 5]
    for found, expected in zip(top_tokens(torch.tensor(scores), 6), top_tokens(scores, 6), strict=True):
        np.testing.assert_array_equal(found, expected)
