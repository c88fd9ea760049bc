"""Films simulated episodes from a running stack."""

import cv2
import numpy as np
from sensor_msgs.msg import Image as RawImage

from r2a_ros.arrays import Image
from r2a_ros.messages import Phase
from r2a_ros.nodes.clients.stack import StackClient
from r2a_ros.nodes.topics import shown_image
from r2a_ros.recording.image_messages import to_rgb
from r2a_ros.robot.rig import load_rig

CAMERA = "cam_high"
INSET = 0.28


class Film:
    """Keeps the frames in which an episode is under way, each with the policy's last image in a corner."""

    def __init__(self, client: StackClient) -> None:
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
