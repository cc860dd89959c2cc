import json
import math
import tomllib
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from beamcli.core.errors import UsageError
from beamcli.core.settings import Settings
from beamcli.formats.phrases import read_phrases
from beamcli.formats.settings_file import (
    read_table,
    resolve_settings,
    settings_to_dict,
    write_settings,
    write_table,
)


def stored(tmp_path, text, **options):
    (tmp_path / "s.toml").write_bytes(text.encode())
    return resolve_settings({"config": tmp_path / "s.toml", **options})


@pytest.mark.parametrize("form", ["toml", "json", "html"])
def test_settings_come_back_from_any_working_directory(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    values = {"vocab": ["", " ", '"'], "blank": -1, "no_prune": True, "beam_threshold": math.inf}
    values |= {
        "hotwords": {"a.b c": -2.0},
        "hotword": ("</script>",),
        "regex": r"\d+",
        "alpha": np.float32(0.25),
    }
    settings = Settings(lm="model.bin", **values)
    report = json.dumps({"wer": 0.1, "settings": settings_to_dict(settings) | {"later": 1}}, allow_nan=False)
    path = tmp_path / f"saved.{form}"
    if form == "toml":
        write_settings(path, settings, "two\nlines")
    else:
        page = '<!doctype html><script type="application/json" id="report">{}</script><script>1</script>'
        path.write_text(report if form == "json" else page.format(report.replace("<", "\\u003c")))
    monkeypatch.chdir("/")
    assert resolve_settings({"config": path}) == Settings(lm=tmp_path / "model.bin", **values)


def test_the_file_is_versioned_and_holds_only_what_was_set(tmp_path):
    write_settings(tmp_path / "s.toml", Settings(alpha=0.7), "Tuned")
    assert (tmp_path / "s.toml").read_text() == "# Tuned\nversion = 1\nalpha = 0.7\n"


def test_commands_keep_their_own_tables(tmp_path):
    path = tmp_path / "s.toml"
    write_settings(path, Settings(alpha=0.7), "Tuned")
    write_table(path, "rescore", {"weight": 0.3})
    assert path.read_text().startswith("# Tuned") and resolve_settings({"config": path}).alpha == 0.7
    write_settings(path, Settings(alpha=0.9, hotwords={"a": 1}))
    assert tomllib.loads(path.read_text())["alpha"] == 0.9
    assert (read_table(path, "rescore"), read_table(path, "other")) == ({"weight": 0.3}, {})


def test_options_override_the_file(tmp_path):
    text = 'lm = "m.bin"\nalpha = 0.7\nbeta = 2\nbeam-width = 9\nregex = "A+"'
    expected = Settings(lm=tmp_path / "m.bin", alpha=0.1, beta=2, beam_width=9, grammar=["go"])
    assert stored(tmp_path, text, alpha=0.1, grammar=["go"]) == expected
    assert stored(tmp_path, text, lm=None) == Settings(beam_width=9, regex="A+")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "\n\n" + text.replace("\n", "\n \n"),
        lambda text: unicodedata.normalize("NFD", text),
    ],
)
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, saved):
    (tmp_path / "modèle.bin").touch()
    text = 'version = 1\nlm = "modèle.bin"\nregex = "café"\nhotword = ["Zoë"]\n'
    assert stored(tmp_path, saved(text)) == Settings(
        lm=tmp_path / "modèle.bin", regex="café", hotword=("Zoë",)
    )


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("alhpa = 1", "did you mean alpha"),
        ("version = 2", "upgrade"),
        ('alpha = "high"', "alpha"),
        ("alpha = nan", "alpha"),
        ("alpha = 0,5", "line 1"),
        ("lm = 3", "lm is 3"),
        ("hotword = [1]", "hotword"),
        ("blank = 1.5", "blank"),
        ('lm = "C:\\temp\\new.bin"', "backslashes"),
        ("[settings]\nalpha = 1", "under [settings]"),
        ("alpha = 1\n[decoding]\nbeta = 1", "under [decoding]"),
        ("[rescore]\nweight = 1\nbeam_width = 3\n[rescore]", "line 4"),
        ('{"wer": 0.1}', '"settings"'),
        ("<html></html>", "no report"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, named):
    with pytest.raises(UsageError) as caught:
        stored(tmp_path, text)
    assert "s.toml" in str(caught.value) and named in str(caught.value)


@pytest.mark.parametrize("context", [Path("agenda.txt"), "agenda.txt is text,\nnot a name"])
def test_mixtures_context_and_lists_of_files_come_back(tmp_path, monkeypatch, context):
    monkeypatch.chdir(tmp_path)
    values = {"lm_weights": (0.7, 0.3), "split_pause": 0.8}
    settings = Settings(
        lm=("a.bin", Path("b.arpa")), hotwords=(Path("n.txt"), "ada"), context=context, **values
    )
    write_settings("s.toml", settings)
    monkeypatch.chdir("/")
    assert resolve_settings({"config": tmp_path / "s.toml"}) == Settings(
        lm=(tmp_path / "a.bin", tmp_path / "b.arpa"),
        hotwords=(tmp_path / "n.txt", "ada"),
        context=tmp_path / context if isinstance(context, Path) else context,
        **values,
    )


def test_stored_shares_go_only_with_as_many_models(tmp_path):
    text = 'lm = ["a", "b"]\nlm_weights = [0.7, 0.3]'
    assert stored(tmp_path, text, lm=("c", "d")).lm_weights == (0.7, 0.3)
    assert stored(tmp_path, text, lm="c").lm_weights is None


def test_a_grammar_given_as_text_and_parsed_hotwords_come_back(tmp_path):
    grammar, phrases = "#JSGF V1.0; grammar c; public <c> = on | off;", read_phrases(["R2 | artoo :2.5", "x"])
    write_settings(tmp_path / "s.toml", Settings(grammar=grammar, hotwords=phrases))
    settings = resolve_settings({"config": tmp_path / "s.toml"})
    assert (settings.grammar, read_phrases(settings.hotwords)) == (grammar, phrases)
