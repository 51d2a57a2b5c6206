"""NVIDIA cards, and an nvidia-smi that lists them."""

import shlex

T4, V100 = ("Tesla T4", (7, 5)), ("Tesla V100", (7, 0))
A100, RTX_5090 = ("NVIDIA A100", (8, 0)), ("NVIDIA GeForce RTX 5090", (12, 0))


def fake_smi(folder, driver, *cards):
    """With no card it fails. A card without a capability makes it refuse that field, as of old."""
    lines = ["#!/bin/sh"]
    for name, capability in cards:
        if capability is None:
            lines.append('case "$1" in *compute_cap*) echo "Not a valid field."; exit 2;; esac')
        fields = [name, driver, *(["{}.{}".format(*capability)] if capability else [])]
        lines.append(f"printf '%s\\n' {shlex.quote(', '.join(fields))}")
    lines.append("exit 0" if cards else "echo 'No devices were found'; exit 6")
    (folder / "nvidia-smi").write_text("\n".join(lines))
    (folder / "nvidia-smi").chmod(0o755)
