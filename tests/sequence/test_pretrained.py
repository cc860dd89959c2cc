import json
import sys

import pytest

from beamcli.core.errors import BeamError, InputError, UsageError
from beamcli.models.devices import choose_device
from beamcli.models.pretrained import load_model, load_tokenizer

SMALL = {"vocab_size": 20, "n_embd": 8, "n_layer": 1, "n_head": 1, "tie_word_embeddings": False}


@pytest.fixture
def network():
    transformers = pytest.importorskip("transformers")
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**SMALL))


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def load(folder):
    return load_model("AutoModelForCausalLM", folder, "cpu")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(BeamError, match=r'needs torch.*pip install "\.\[models\]"'):
        load("any")


@pytest.mark.models
def test_half_precision_weights_load_quietly_in_float32(network, tmp_path, capfd):
    network.half().save_pretrained(tmp_path)
    capfd.readouterr()
    assert str(load(tmp_path).dtype) == "torch.float32"
    assert capfd.readouterr() == ("", "")


@pytest.mark.models
def test_a_models_own_code_is_not_run(network, tmp_path):
    network.save_pretrained(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(tmp_path, model_type="own", auto_map={"AutoConfig": "own.A", "AutoModelForCausalLM": "own.B"})
    with pytest.raises(InputError, match="needs its own code"):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.models
@pytest.mark.parametrize("file", ["pytorch_model.bin", "adapter_model.bin"])
def test_pickled_weights_are_refused(network, tmp_path, file):
    network.config.save_pretrained(tmp_path)
    pytest.importorskip("torch").save(network.state_dict(), tmp_path / file)
    if file != "pytorch_model.bin":
        edit_config(tmp_path, transformers_weights=file)
    with pytest.raises(InputError, match="never unpickles"):
        load(tmp_path)


@pytest.mark.models
def test_incomplete_and_unsuitable_models_are_refused(network, tmp_path):
    network.transformer.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="no weights for lm_head"):
        load(tmp_path)
    with pytest.raises(InputError, match="is a gpt2 model; expected a CTC model"):
        load_model("AutoModelForCTC", tmp_path, "cpu")
    with pytest.raises(InputError, match="tokenizer"):
        load_tokenizer(tmp_path)
    with pytest.raises(InputError, match="is not a folder"):
        load(tmp_path / "config.json")


@pytest.mark.models
@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:x", "cuda:99"])
def test_an_impossible_device_is_wrong_usage(name):
    pytest.importorskip("torch")
    with pytest.raises(UsageError, match="`device` is"):
        choose_device(name)


@pytest.mark.models
@pytest.mark.parametrize("is_present", [True, False])
def test_apple_s_gpu_is_used_where_there_is_one(monkeypatch, is_present):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: is_present)
    if is_present:
        assert choose_device("mps").type == "mps"
    else:
        with pytest.raises(UsageError, match="sees 0 MPS devices"):
            choose_device("mps")
