"""Films simulated episodes from a running stack, and writes them side by side."""

from collections.abc import Sequence
from pathlib import Path

import av
import cv2
import numpy as np
from sensor_msgs.msg import Image as RawImage

from r2a_ros.arrays import Image
from r2a_ros.control.messages import Phase
from r2a_ros.demos.image_messages import to_rgb
from r2a_ros.nodes.client import Client
from r2a_ros.nodes.topics import shown_image
from r2a_ros.robot.rig import load_rig

CAMERA = "cam_high"
BANNER_HEIGHT = 40
INSET = 0.28
LAST_FRAME_S = 2.0

Clip = tuple[str, str, Sequence[Image]]
"""A title, the outcome to show at the end, and the frames."""


class Film:
    """Keeps the frames in which an episode is under way, each with the policy's last image in a corner."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._frames: list[Image] = []
        client.node.create_subscription(RawImage, load_rig("sim").cameras[CAMERA].topic, self._on_image, 5)
        self._shown: Image | None = None
        client.node.create_subscription(RawImage, shown_image(CAMERA), self._on_shown, 1)

    def take(self) -> list[Image]:
        """The frames since the last call."""
        frames, self._frames = self._frames, []
        return frames

    def _on_shown(self, message: RawImage) -> None:
        small = cv2.resize(to_rgb(message, CAMERA), None, fx=INSET, fy=INSET, interpolation=cv2.INTER_AREA)
        cv2.putText(
            small, "The policy sees", (6, len(small) - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA
        )
        self._shown = np.pad(small, ((2, 0), (0, 2), (0, 0)))

    def _on_image(self, message: RawImage) -> None:
        if (status := self._client.status) and status.phase in (Phase.MOVING, Phase.RUNNING):
            frame = to_rgb(message, CAMERA).copy()
            if self._shown is not None:
                frame[-self._shown.shape[0] :, : self._shown.shape[1]] = self._shown
            self._frames.append(frame)
        elif status and status.phase == Phase.WARMING_UP:
            self._frames = [to_rgb(message, CAMERA)]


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
