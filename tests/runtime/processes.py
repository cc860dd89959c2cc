import os
import subprocess
import sys

from beamcli.runtime.cache import PACKAGE


def python(arguments, folder, **variables):
    """Runs a new interpreter, which sees this beamcli unless `folder` has its own."""
    variables["PYTHONPATH"] = os.pathsep.join([str(PACKAGE.parent), *sys.path])
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
