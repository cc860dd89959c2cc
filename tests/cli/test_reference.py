import pytest
import typer

from tests.cli.reference import PAGE, page


@pytest.mark.skipif(typer.__version__.startswith("0.19."), reason="this Typer loses the help of arguments")
def test_the_command_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run python -m tests.cli.reference"
