"""Opening a video's container, without letting FFmpeg read anything else."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import av
from av.container import InputContainer

from decodelens.errors import InputError
from decodelens.media.source import Source, damaged

# Containers that hold their own data. Playlists and the like point at other files or addresses.
# The audio formats are here only so that the refusal can name the cause.
CONTAINERS = "mov,matroska,avi,mpeg,mpegts,flv,asf,ogg,h264,hevc,ivf,mp3,wav,flac,aac"
OPTIONS = {
    "format_whitelist": CONTAINERS,
    "protocol_whitelist": "none",
    "merge_pmt_versions": "1",  # In joined TS recordings, a track may go on under another id.
}


@contextmanager
def open_container(source: Source) -> Iterator[InputContainer]:
    with source.open() as file:
        head, size = file.read(12), file.seek(0, os.SEEK_END)
        file.seek(0)
        if head.startswith(b"%PDF"):
            raise InputError(f"{source.name} is a PDF; save the page as an image and use that.")
        claimed = int.from_bytes(head[4:8], "little")  # All ones where it was streamed.
        if head[8:] == b"AVI " and size < claimed < 2**32 - 1:
            raise damaged(source.name)
        try:
            container = av.open(file, "r", container_options=OPTIONS, metadata_errors="ignore")
        except (av.FFmpegError, OSError) as error:
            if head[4:8] == b"ftyp":
                raise damaged(source.name) from error
            message = f"{source.name} is not an image or a video that can be read."
            raise InputError(message) from error
        with container:
            try:
                yield container
            except av.FFmpegError as error:
                raise damaged(source.name) from error


def demux(container: InputContainer, *streams: Any) -> "Iterator[av.Packet[Any]]":
    # After the last packet, PyAV fails on a stream that began too late to be probed.
    with suppress(IndexError):
        yield from container.demux(*streams)
