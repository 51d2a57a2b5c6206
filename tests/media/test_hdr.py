"""Checks that HDR clips, encoded with the ITU-R BT.2100 formulas, decode to their sRGB colours."""

import av
import numpy as np
import pytest

import decodelens

COLOURS = np.array([[200, 40, 40], [40, 150, 70], [50, 80, 190], [128, 128, 128]])
BT709_TO_BT2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
LUMA = np.array([0.2627, 0.6780, 0.0593])
SDR_WHITE_NITS = 203


def pq(nits):
    power = (nits / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(nits):
    display = nits / 1000
    scene = display * (display @ LUMA)[:, None] ** (1 / 1.2 - 1)
    logarithmic = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)


def write_bands(path, signal, transfer):
    """Writes a 10-bit clip with one horizontal band for each colour."""
    luma = signal @ LUMA
    blue, red = (signal[:, 2] - luma) / 1.8814, (signal[:, 0] - luma) / 1.4746
    levels = np.array([64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red]).round().astype("<u2")
    with av.open(str(path), "w") as output:
        stream = output.add_stream("ffv1", rate=1)
        stream.width, stream.height, stream.pix_fmt = 64, 16 * len(signal), "yuv444p10le"
        codec = stream.codec_context
        codec.color_trc, codec.color_primaries, codec.colorspace = transfer, 9, 9
        codec.color_range = 1
        frame = av.VideoFrame(stream.width, stream.height, stream.pix_fmt)
        for plane, values in zip(frame.planes, levels, strict=True):
            plane.update(values.repeat(16 * plane.line_size // 2).tobytes())
        output.mux([*stream.encode(frame), *stream.encode()])


@pytest.mark.slow  # FFmpeg takes some seconds to build each conversion table.
@pytest.mark.parametrize(("encode", "transfer"), [(pq, 16), (hlg, 18)])
def test_hdr_video_is_not_washed_out(encode, transfer, tmp_path):
    linear = ((COLOURS / 255 + 0.055) / 1.055) ** 2.4
    nits = SDR_WHITE_NITS * linear @ np.transpose(BT709_TO_BT2020)
    highlight = [[3 * SDR_WHITE_NITS] * 3]
    write_bands(tmp_path / "hdr.mkv", encode(np.vstack([nits, highlight])), transfer)
    (frame,) = decodelens.load_media(tmp_path / "hdr.mkv", 1).frames
    *bands, brightest = np.asarray(frame, int)[8::16, 32]
    assert np.abs(bands - COLOURS).mean() < 8
    assert brightest.min() > 235
