"""The `decodelens` command: it runs app.py as a script, just as a Space does."""

import runpy
import sys
from pathlib import Path


def main() -> None:
    package = Path(__file__).parent
    installed = package / "_application"
    folder = installed if installed.is_dir() else package.parent  # An editable install.
    sys.path.insert(0, str(folder))
    runpy.run_path(str(folder / "app.py"), run_name="__main__")
