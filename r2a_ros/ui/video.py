"""Writes episodes side by side as one video."""

from collections.abc import Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from r2a_ros.arrays import Image

BANNER_HEIGHT = 40
LAST_FRAME_S = 2.0

Clip = tuple[str, str, Sequence[Image]]
"""A title, the outcome to show at the end, and the frames."""


def write_side_by_side(path: Path, clips: Sequence[Clip], fps: float) -> None:
    """Writes an H.264 video in which a clip that has ended keeps its last frame."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", rate=round(fps), options={"preset": "veryfast"})
        for index in range(max(len(frames) for _, _, frames in clips) + round(LAST_FRAME_S * fps)):
            picture = np.hstack([_captioned(clip, index) for clip in clips])
            if not index:
                stream.height, stream.width, _ = picture.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())


def _captioned(clip: Clip, index: int) -> Image:
    title, outcome, frames = clip
    picture = np.pad(frames[min(index, len(frames) - 1)], ((BANNER_HEIGHT, 0), (2, 2), (0, 0)))
    text = title if index < len(frames) else f"{title}: {outcome}"
    cv2.putText(picture, text, (12, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 1, cv2.LINE_AA)
    return picture
