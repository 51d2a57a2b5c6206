"""Set up .venv and open the page. Any arguments go to `decodelens` instead."""

import os
import sys
from pathlib import Path

import environment

if __name__ == "__main__":
    environment.prepare()
    command = [str(environment.ROOT / "app.py"), *(sys.argv[1:] or ["serve", "--open"])]
    if os.name != "nt":  # So that signals reach the application itself.
        os.execv(environment.PYTHON, [environment.PYTHON, *command])
    raise SystemExit(environment.run(*command, folder=Path.cwd()))
