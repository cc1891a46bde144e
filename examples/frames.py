"""Reads the frames of `frames.rs` in NumPy. The argument is the socket's path.

pip install ./python numpy
cargo run --example frames & python examples/frames.py
"""

import sys
import tempfile

import numpy as np

import tenure


def show(frame: tenure.Parcel) -> None:
    # Host memory is read where it lies. NumPy cannot read CUDA's, so that is copied.
    pixels = np.from_dlpack(frame, device="cpu")
    height, width, _ = pixels.shape
    red, _, time, _ = pixels.mean(axis=(0, 1))
    print(f"{width}x{height} at time {time:g}: mean red {red:g}", flush=True)


path = sys.argv[1] if len(sys.argv) > 1 else f"{tempfile.gettempdir()}/tenure-frames"
while True:
    try:
        with tenure.Channel.connect(path, timeout=None) as channel:
            for frame in channel:
                with frame:  # The producer draws over it only after this, and no array is left.
                    show(frame)
    except tenure.Disconnected as gone:
        print(gone, flush=True)
