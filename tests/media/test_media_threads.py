"""Checks that decoding leaves no native thread, which would hang the server's fork on ZeroGPU."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pillow_heif
import pytest
from PIL import Image

from assets import ROOT
from tests.support.clips import damage, write_clip

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads /proc")

# This script runs in a separate process, since writing the clips also starts threads.
DECODE_THEN_FORK = """
import gc, os, signal, sys, threading, time
from decodelens import InputError, load_media

gc.disable()
kept, decoded = [], threading.Event()

def decode():
    try:
        for path in sys.argv[1:]:
            try:
                kept.append(load_media(path))
            except InputError as error:
                kept.append(error)
    finally:
        decoded.set()
    time.sleep(60)

before = len(os.listdir("/proc/self/task"))
threading.Thread(target=decode, daemon=True).start()
decoded.wait()
time.sleep(0.1)
leaked = len(os.listdir("/proc/self/task")) - before - 1
child = os.fork()
if not child:
    gc.collect()
    load_media(sys.argv[1])
    os._exit(0)
threading.Timer(10, os.kill, (child, signal.SIGKILL)).start()
status = os.waitpid(child, 0)[1]
refused = sum(isinstance(result, InputError) for result in kept)
print(f"{len(kept)} read, {refused} refused, {leaked} threads left, status {status}", flush=True)
os._exit(0)
"""


def test_decoding_leaves_no_native_threads_and_a_forked_child_can_decode(tmp_path):
    codecs = {"a.mp4": "libx264", "a.mov": "libx265", "a.webm": "libvpx-vp9", "a.mkv": "libsvtav1"}
    # For root, SVT-AV1 gives the calling thread real-time priority. Every later test of this
    # process would inherit that, so the clips are written on a thread that then ends.
    with ThreadPoolExecutor(1) as writer:
        for name, codec in codecs.items():
            writer.submit(write_clip, tmp_path / name, 4, codec, (320, 240)).result()
    damage(write_clip(tmp_path / "damaged.mp4", 4), range(4))
    pillow_heif.register_heif_opener()
    image = Image.effect_mandelbrot((320, 240), (-2, -1, 1, 1), 50).convert("RGB")
    for name in ("a.avif", "a.heic", "a.webp", "a.jp2"):
        image.save(tmp_path / name)
    image.save(tmp_path / "moving.avif", save_all=True, append_images=[image.rotate(90)])
    data = (tmp_path / "a.avif").read_bytes()
    (tmp_path / "damaged.avif").write_bytes(data[: data.index(b"mdat") + 4].ljust(len(data), b"\7"))
    paths = sorted(map(str, tmp_path.iterdir()), key=lambda path: not path.endswith("a.mp4"))
    done = subprocess.run(
        [sys.executable, "-c", DECODE_THEN_FORK, *paths],
        capture_output=True,
        text=True,
        timeout=60,
        cwd=ROOT.parent,
        check=True,
    )
    assert done.stdout == "11 read, 2 refused, 0 threads left, status 0\n"
