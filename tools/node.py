"""Node.js and the packages that check the scripts. Only tools/check.py needs them."""

import os
import shutil
import subprocess

import environment

OLDEST = 20
HOME = environment.HOME / "node"


def find_or_install() -> None:
    """Leave a recent enough Node.js on the path: the user's, else conda-forge's or Debian's."""
    if HOME.exists() or not _usable():
        os.environ["PATH"] = os.pathsep.join([str(HOME / "bin"), str(HOME), os.environ["PATH"]])
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if not _usable() and conda:
        source = ["--override-channels", "--channel", "conda-forge", f"nodejs>={OLDEST}"]
        subprocess.run([conda, "create", "--yes", "--prefix", HOME, *source], check=False)
    if not _usable():
        environment.apt_install("nodejs", "npm")
    if not _usable():
        raise SystemExit(f"The checks need Node.js {OLDEST} or later, with npm; please install it.")


def install_packages() -> None:
    """Install what package-lock.json names, unless that has been done."""
    lock = (environment.ROOT / "package-lock.json").read_bytes()
    record = environment.ROOT / "node_modules" / "installed.json"
    if record.exists() and record.read_bytes() == lock:
        return
    if npm("ci", "--include=dev"):
        raise SystemExit("The scripts' linters could not be installed; npm's reason is above.")
    record.write_bytes(lock)


def npm(*arguments: str) -> int:
    program = shutil.which("npm") or "npm"  # On Windows it is npm.cmd.
    return subprocess.run([program, *arguments], cwd=environment.ROOT, check=False).returncode


def _usable() -> bool:
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    version = subprocess.check_output(["node", "--version"], text=True)
    return int(version.lstrip("v").split(".")[0]) >= OLDEST
