import pytest


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model of each kind."""
    pytest.importorskip("transformers")
    from tests.transcription.tiny import save_gpt2, save_parakeet

    folders = {kind: tmp_path_factory.mktemp(kind) for kind in ("ctc", "rnnt", "tdt", "gpt2")}
    for kind in "ctc", "rnnt", "tdt":
        save_parakeet(folders[kind], kind)
    save_gpt2(folders["gpt2"])
    return folders


@pytest.fixture(scope="session")
def speech(sample):
    pytest.importorskip("av")
    from beamcli.formats.audio import read_audio

    return read_audio(sample / "speech.flac", 16_000)
