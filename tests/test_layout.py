import ast
import re
from pathlib import Path

import beamcli

PACKAGE = Path(__file__).parent.parent / "beamcli"
LAYERS = [
    *("cli", "adapters", "transcription", "evaluation", "jobs", "transducer", "ctc", "sequence"),
    *("models", "scorers", "lm", "formats", "runtime", "kernels", "core"),
]


def imports():
    """Each module below a layer, with everything that it imports, inside functions too."""
    for path in PACKAGE.glob("*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            place = path.relative_to(PACKAGE).as_posix()
            if isinstance(node, ast.Import):
                yield from ((place, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{place} has a relative import"
                yield from ((place, f"{node.module}.{alias.name}") for alias in node.names)


def test_each_layer_imports_only_from_those_below_it():
    inner = [(place, name) for place, name in imports() if name.startswith("beamcli.")]
    assert {place.split("/")[0] for place, _ in inner} == set(LAYERS)
    upward = [
        (place, name)
        for place, name in inner
        if name.split(".")[1] not in LAYERS[LAYERS.index(place.split("/")[0]) :]
    ]
    assert upward == []


def test_only_the_compiler_imports_the_kernels_or_numba():
    users = {place for place, name in imports() if name.startswith(("beamcli.kernels", "numba"))}
    assert {place for place in users if not place.startswith("kernels/")} == {"runtime/compiler.py"}


def test_every_public_name_loads_and_is_in_the_manual():
    manual = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
    for name in set(beamcli.__all__) - {"__version__"}:
        assert getattr(beamcli, name).__name__ == name
        assert re.search(rf"\b{name}\b", manual)
