"""Settings stored in a settings.toml or a report, and how they combine with the options given."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from beamcli.core.errors import InputError, UsageError, warn
from beamcli.core.settings import LM_OPTIONS, Settings, unknown_setting
from beamcli.core.vocabulary import Vocabulary
from beamcli.formats.fingerprints import file_fingerprints, vocabulary_fingerprint
from beamcli.formats.output.atomic import PathLike, atomic_output, is_replaceable
from beamcli.formats.setting_values import files_in, from_stored, plain, to_stored
from beamcli.formats.text import read_text
from beamcli.formats.vocabulary.labels import TokenList
from beamcli.formats.vocabulary.processors import vocab_settings

FORMAT_VERSION = 1


_DEFAULTS = {field.name: field.default for field in fields(Settings)}
_EMBEDDED_REPORT = r"""(?s)<script\b[^<>]*\bid=["']report["'][^<>]*>(.*?)</script>"""


def resolve_settings(options: Mapping[str, Any]) -> Settings:
    """The options, over the file that `config` names, over a processor folder's LM."""
    given = {name: value for name, value in options.items() if name != "config"}
    for name in given:
        if name not in _DEFAULTS:
            raise UsageError(unknown_setting(name))
    stored = read_settings(options["config"], overridden=given) if options.get("config") else {}
    if "lm" in given and given["lm"] is None:
        stored = {name: value for name, value in stored.items() if name not in ("beta", *LM_OPTIONS)}
    if given.get("grammar") is not None or given.get("regex") is not None:
        stored |= {"grammar": None, "regex": None}
    values = with_fitting_weights(stored, given) | given
    if values.get("vocab") is not None:
        found = vocab_settings(values.pop("vocab"), with_lm="lm" not in values)
        values = found | values
    return Settings(**values)


def with_fitting_weights(stored: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The stored values, less a mixture's shares if another number of models is given."""
    if "lm" in given and len(_several(given["lm"])) != len(_several(stored.get("lm"))):
        return stored | {"lm_weights": None}
    return stored


def settings_paths(settings: Settings) -> dict[str, Path]:
    """The files and folders that the settings name. A setting's second file is `NAME.2`."""
    return files_in(vars(settings))


def settings_to_dict(settings: Settings) -> dict[str, Any]:
    """Every setting as strict JSON can hold it, with absolute paths."""
    values = {name: to_stored(name, getattr(settings, name)) for name in _DEFAULTS}
    if isinstance(settings.vocab, Vocabulary):
        values |= {"vocab": list(settings.vocab.labels), "blank": settings.vocab.blank}
    elif isinstance(settings.vocab, TokenList):
        values["vocab"] = settings.vocab.in_standard_names(settings.vocab.labels)
    return values


def read_settings(path: PathLike, overridden: Collection[str] = ()) -> dict[str, Any]:
    """The checked settings in a file. Relative paths start from the file's own folder.

    If a file that a report names has changed, and its setting is not `overridden`, that is warned of.
    """
    document, is_report = _read_document(path)
    if is_report:
        listed = {name: value for name, value in document["settings"].items() if name in _DEFAULTS}
    else:
        listed = {
            name.replace("-", "_"): value
            for name, value in document.items()
            if name != "version" and (name in _DEFAULTS or not isinstance(value, dict))
        }
        # Any other table is some command's own, but decoding settings in one would be lost unnoticed.
        for name, table in document.items():
            is_foreign = name not in (*_DEFAULTS, "rescore", "generate") and isinstance(table, dict)
            if is_foreign and table and table.keys() <= _DEFAULTS.keys():
                raise UsageError(f"{path}: the settings are under [{name}]; remove that line")
    folder = Path(path).resolve().parent
    try:
        values = {
            name: from_stored(name, value, folder)
            for name, value in listed.items()
            if value is not None or name == "lm"
        }
        Settings(**values)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    if is_report and isinstance(recorded := document.get("fingerprints"), dict):
        in_use = files_in({name: value for name, value in values.items() if name not in overridden})
        for name, digest in file_fingerprints(in_use).items():
            if recorded.get(name, digest) != digest:
                _warn_of_change(path, f"--{name.partition('.')[0]} {in_use[name]}")
    return values


def vocabulary_check(config: PathLike | None, settings: Settings) -> Callable[[Vocabulary], None]:
    """Warns if a report's vocabulary has changed. That shows only once matrices have settled the blank."""
    if not (
        config and Path(config).is_file() and (recorded := read_table(config, "fingerprints").get("vocab"))
    ):
        return lambda _: None
    stored = Settings(**read_settings(config, overridden=_DEFAULTS))
    is_due = all(
        getattr(stored, name) == getattr(settings, name) for name in ("vocab", "blank", "word_marks")
    )

    def check(vocabulary: Vocabulary) -> None:
        nonlocal is_due
        if is_due and recorded != vocabulary_fingerprint(vocabulary):
            _warn_of_change(config, "--vocab")
        is_due = False

    return check


def recorded_manifest(config: PathLike | None) -> Path | None:
    """The manifest with which a report was made. It is warned of if it has changed."""
    if not (config and Path(config).is_file()):  # a pipe is empty by now
        return None
    document, is_report = _read_document(config)
    if not (is_report and isinstance(name := document.get("manifest"), str)):
        return None
    for digest in file_fingerprints({"manifest": Path(name)}).values():
        if read_table(config, "fingerprints").get("manifest", digest) != digest:
            _warn_of_change(config, f"--manifest {name}")
    return Path(name)


def read_table(path: PathLike, name: str) -> dict[str, Any]:
    """A command's own table, such as [rescore]; empty if the file has none."""
    table = _read_document(path)[0].get(name, {})
    if not isinstance(table, dict):
        raise UsageError(f"{path}: {name} is {table!r}; expected a table, [{name}]")
    return table


def write_settings(path: PathLike | None, settings: Settings, comment: str = "") -> None:
    """Writes what differs from the defaults. Commands' own tables in an existing file are kept."""
    import tomlkit

    document = tomlkit.document()
    for line in comment.splitlines():
        document.add(tomlkit.comment(re.sub(r"[\x00-\x1f\x7f]", " ", line)))
    document["version"] = FORMAT_VERSION
    defaults = settings_to_dict(Settings())
    values = {name: value for name, value in settings_to_dict(settings).items() if value != defaults[name]}
    if settings.lm is None and isinstance(values.get("vocab"), str) and Path(values["vocab"]).is_dir():
        values["lm"] = False  # else the processor folder's own model would come back
    document.update(values)
    try:
        kept = _editable(path).items()
    except UsageError:
        kept = ()  # not a settings file, so it is replaced as any output is
    document.update(
        {name: table for name, table in kept if isinstance(table, dict) and name not in _DEFAULTS}
    )
    with atomic_output(path, settings_paths(settings).values()) as stream:
        stream.write(tomlkit.dumps(document))


def write_table(path: PathLike, name: str, values: Mapping[str, Any]) -> None:
    """Sets a command's own table, and leaves the rest of an existing file as it is."""
    import tomlkit

    document = _editable(path)
    document.setdefault("version", FORMAT_VERSION)
    document[name] = {key: plain(value) for key, value in values.items() if value is not None}
    with atomic_output(path) as stream:
        stream.write(tomlkit.dumps(document))


def _warn_of_change(report: PathLike, what: str) -> None:
    message = f"{what} has changed since {report} was made, so the results may differ"
    warn(message)


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _editable(path: PathLike | None) -> Any:
    import tomlkit

    if path is None or not (is_replaceable(path) and Path(path).exists()):
        return tomlkit.document()
    try:
        return tomlkit.parse(read_text(path))
    except ValueError as error:
        raise UsageError(f"{path} exists and is not a settings file ({error}); choose another name") from None


def _read_document(path: PathLike) -> tuple[dict[str, Any], bool]:
    """A file's content, and whether it is a report."""
    try:
        text = read_text(path).lstrip(" \t")
    except InputError as error:
        raise UsageError(str(error)) from None
    try:
        if text.lstrip().startswith(("{", "<")):
            return _parse_report(text.lstrip()), True
        import tomllib

        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f'{path}: {error}; expected TOML lines such as alpha = 0.5 and lm = "model.bin", or a report'
        ) from None
    version = document.get("version", FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        advice = "upgrade beamcli" if isinstance(version, int) and version > 0 else "expected a whole number"
        raise UsageError(f"{path} has version {version!r}, and this release reads {FORMAT_VERSION}; {advice}")
    return document, False


def _parse_report(text: str) -> dict[str, Any]:
    import json

    if text.startswith("<"):
        if not (embedded := re.search(_EMBEDDED_REPORT, text)):
            raise ValueError("the page holds no report")
        text = embedded[1]
    report = json.loads(text)
    if not (isinstance(report, dict) and isinstance(report.get("settings"), dict)):
        raise ValueError('the JSON has no "settings" object')
    return report
