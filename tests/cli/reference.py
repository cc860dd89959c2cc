"""Writes docs/commands.md from the commands themselves: `python -m tests.cli.reference`."""

import inspect
import re
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

import typer

from beamcli.cli.app import build_app

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
OPENING = """# Commands

```sh
beamcli decode --help
```

This page is generated from that help by `python -m tests.cli.reference`. Defaults are in brackets.
`beamcli --install-completion` sets up your shell's completion.
Exit status: 0 done, 1 some input failed, 2 wrong usage."""


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def plain(markup):
    return re.sub(r"\[(dim|/)\]", "", markup or "").replace("\\[", "[").replace("[default: ", "[")


def name_of(parameter):
    if parameter.param_type_name == "argument":
        return (parameter.metavar or parameter.name.upper()) + "..." * (parameter.nargs == -1)
    return parameter.opts[0]


def entry(parameter):
    spelled = name_of(parameter)
    if parameter.param_type_name == "option":
        spelled = "/".join([*parameter.opts, *parameter.secondary_opts])
        spelled += "" if parameter.is_flag else f" {parameter.metavar}"
    help = plain(parameter.help).replace("<", "&lt;")
    help = re.sub(r"One of: (.*?)\.( |$)", lambda found: f"`{found[1].replace(', ', '|')}`{found[2]}", help)
    default = "required" if parameter.required else parameter.show_default and parameter.default
    return f"- `{spelled}` {help}" + (f" [{default}]" if default else "")


def shared_note(panel, members, own):
    """Names what a command takes of a group, or what it does not take, whichever is shorter."""
    taken = [f"`{name}`" for line, name in members.items() if line in own]
    others = [f"`{name}`" for line, name in members.items() if line not in own]
    link = f"[{panel}](#{panel.lower().replace(',', '').replace(' ', '-')})"
    return taken if len(taken) <= len(others) + 1 else [link + f" except {' '.join(others)}" * bool(others)]


def shared_options(parameters):
    """By panel, the commonest form of each option that several commands have."""
    forms, shared = defaultdict(Counter), defaultdict(dict)
    for parameter in parameters:
        if parameter.param_type_name == "option":
            forms[name_of(parameter)][parameter.rich_help_panel or "General", entry(parameter)] += 1
    for name, uses in forms.items():
        (panel, line), count = uses.most_common(1)[0]
        if count > 1:
            shared[panel][line] = name
    return shared


def page():
    listed = dict(commands(typer.main.get_command(build_app())))
    decode_first = [listed["decode"], *(command for name, command in listed.items() if name != "decode")]
    shared = shared_options([parameter for command in decode_first for parameter in command.params])
    parts = [OPENING]
    for name, command in listed.items():
        description, *examples = re.split(r"Examples?:\n", plain(inspect.cleandoc(command.help)))
        parts += [f"## {name}", description.strip()]
        parts += [f"```sh\n{textwrap.dedent(example).strip()}\n```" for example in examples]
        entries = list(map(entry, command.params))
        notes = [note for panel, members in shared.items() for note in shared_note(panel, members, entries)]
        own = [line for line in entries if not any(line in members for members in shared.values())]
        parts += ["\n".join([*own, f"- Shared: {', '.join(notes)}."])]
    parts.append("## Shared options")
    for panel, members in shared.items():
        parts += [f"### {panel}", "\n".join(members)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
