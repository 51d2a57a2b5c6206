"""The start command adapts its install to the platform, or says that it is unsupported."""

import ast
import shutil
import subprocess
import sys

import pytest

from assets import ROOT

TOOLS = ROOT.parent / "tools"
PRETEND = """
import os, pathlib, platform, runpy, shutil, struct, subprocess, sys, sysconfig, venv
host = dict(system="Linux", machine="x86_64", libc_ver=("glibc", "2.36"), version="",
            python_implementation="CPython", python=(3, 12, 0), pointer=8, build="")
host.update({changes!r})
sys.version_info = host.pop("python")
struct.calcsize = lambda _, size=host.pop("pointer"): size
sysconfig.get_platform = lambda name=host.pop("build"): name
for name, value in host.items():
    setattr(platform, name, lambda value=value: value)
venv.create = lambda *_, **__: sys.exit("It went on to install.")
sys.path.insert(0, "tools")
runpy.run_path("tools/{script}.py", run_name="__main__")
"""


def mac(version, machine="arm64", kernel="RELEASE_ARM64_T6000"):
    return {"system": "Darwin", "machine": machine, "mac_ver": (version,), "version": kernel}


@pytest.mark.parametrize(
    ("script", "changes", "expected"),
    [
        ("start", {"python": (3, 10, 9)}, "Python 3.11 to 3.14, and this is Python 3.10"),
        ("start", {"python": (3, 15, 0)}, "this is Python 3.15"),
        ("check", {"python": (3, 15, 0)}, "this is Python 3.15"),
        ("start", {"python_implementation": "PyPy"}, "this is PyPy"),
        ("start", {"pointer": 4}, "32-bit"),
        ("start", mac("14.5", "x86_64", "RELEASE_X86_64"), "no build for Intel Macs"),
        ("start", mac("14.5", "x86_64"), "an arm64 Python"),
        ("start", mac("13.6.1"), "macOS 14 or later"),
        ("start", {"system": "Windows", "build": "win-arm64"}, "an x64 Python"),
        ("start", {"libc_ver": ("", "")}, "musl"),
        ("start", {"libc_ver": ("glibc", "2.17")}, "has glibc 2.17"),
        ("start", {"machine": "ppc64le"}, "ppc64le"),
        ("start", {"system": "FreeBSD"}, "FreeBSD"),
        ("start", {"python": (3, 14, 2), "machine": "aarch64"}, "went on to install"),
        ("start", mac("14.0"), "went on to install"),
        ("start", {"system": "Windows", "build": "win-amd64"}, "went on to install"),
    ],
)
def test_an_unsupported_platform_is_named_in_one_sentence_and_a_supported_one_installs(
    script, changes, expected, tmp_path
):
    shutil.copytree(TOOLS, tmp_path / "tools")
    for name in ("pyproject.toml", "app.py"):
        shutil.copy(ROOT.parent / name, tmp_path)
    command = [sys.executable, "-c", PRETEND.format(changes=changes, script=script)]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (sentence,) = process.stderr.splitlines()
    assert process.returncode == 1 and expected in sentence
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize("name", ["start", "check", "environment", "platforms"])
def test_an_old_python_can_parse_the_scripts(name):
    assert ast.parse((TOOLS / f"{name}.py").read_bytes(), feature_version=(3, 6)).body


@pytest.mark.parametrize(("forbidden", "flag"), [("1", "--compile"), ("", "--no-compile")])
def test_pip_compiles_bytecode_only_when_python_is_told_not_to_write_it(
    forbidden, flag, tmp_path, monkeypatch
):
    shutil.copytree(TOOLS, tmp_path / "tools")
    shutil.copy(ROOT.parent / "pyproject.toml", tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", forbidden)
    script = "import environment; environment.run = print; environment.prepare()"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "tools")
    assert flag in printed.decode().split()
