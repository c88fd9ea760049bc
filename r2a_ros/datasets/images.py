"""Streams stored pictures as RGB arrays, under the names that a robot description gives its cameras."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from r2a_ros.arrays import Floats, Image, Indices
from r2a_ros.datasets.recording import Camera, Recording
from r2a_ros.datasets.source import Colours, DataSource
from r2a_ros.errors import DataError, R2AError, unknown

MAX_IMAGE_BYTES = 4096 * 4096 * 3

# What the recorders and converters that we know call the same camera.
_SYNONYMS = (
    ("cam_high", "camera_high", "usb_cam_high", "head_camera", "cam_head"),
    ("cam_low", "camera_low", "usb_cam_low"),
    ("cam_left_wrist", "camera_wrist_left", "usb_cam_left_wrist", "left_camera"),
    ("cam_right_wrist", "camera_wrist_right", "usb_cam_right_wrist", "right_camera"),
    ("agentview", "agentview_rgb", "image"),
    ("eye_in_hand", "eye_in_hand_rgb", "wrist_image", "image2"),
)


def to_rgb(image: Image, colours: Colours | None) -> Image:
    """`image` with red first, given the order in which it is stored."""
    return np.ascontiguousarray(image[..., ::-1] if colours == "bgr" else image)


def decode(data: bytes, colours: Colours | None) -> Image:
    """A JPEG or PNG. Its `colours` are "bgr" if an ordinary viewer shows red and blue swapped."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise ValueError("a picture does not decode")
    return to_rgb(np.asarray(image, np.uint8)[..., ::-1], colours)


def video_frames(
    path: Path, times: Floats, fps: float, colours: Colours | None, frames: Sequence[int]
) -> Iterator[Image]:
    """The pictures of an MP4 file that lie within half a frame of `times[frames]` seconds."""
    with av.open(str(path), format="mp4") as container:
        stream = container.streams.video[0]
        shown_at = -np.inf
        for time in times[list(frames)]:
            if time > shown_at + 1:
                container.seek(int(max(time - 0.5 / fps, 0) / (stream.time_base or 1)), stream=stream)
                pictures = ((each.time, each) for each in container.decode(stream) if each.time is not None)
            while shown_at < time - 0.5 / fps:
                if (following := next(pictures, None)) is None:
                    raise ValueError(f"{path.name} ends before {time:.2f} s")
                shown_at, picture = following
            if shown_at > time + 1 / fps:
                raise ValueError(f"{path.name} has no picture at {time:.2f} s")
            yield to_rgb(np.asarray(picture.to_ndarray(format="rgb24"), np.uint8), colours)


def match_cameras(recording: Recording, wanted: Sequence[str], source: DataSource) -> dict[str, Camera]:
    """Those of the `wanted` cameras that were recorded, or all under their own names if none was."""
    stored = {name: recording.cameras[key] for name, key in recording.aliases.items()} | {**recording.cameras}
    for name in source.cameras:
        if name not in wanted:
            raise unknown("camera", name, wanted)
    cameras = {}
    for name in wanted:
        synonyms = [other for group in _SYNONYMS if name in group for other in group]
        candidates = [source.cameras[name]] if name in source.cameras else [name, *synonyms]
        if found := next((other for other in candidates if other in stored), None):
            cameras[name] = stored[found]
    return cameras or dict(recording.cameras)


def stream_images(
    episode: str, cameras: Mapping[str, Camera], stored_frames: Indices, frames: Sequence[int]
) -> Iterator[dict[str, Image]]:
    """An ImageSource, given the stored frame that lies behind each frame of a demonstration."""
    wanted = stored_frames[list(frames)].tolist()
    if not wanted:
        return
    try:
        for images in zip(*(camera(wanted) for camera in cameras.values()), strict=True):
            yield dict(zip(cameras, images, strict=True))
    except R2AError:
        raise
    except Exception as error:  # The decoders have no common error for a damaged file.
        raise DataError(
            f"Cannot read the images of {episode}: {error}. "
            "Copy the file again, or list the episode under `exclude` in a source file."
        ) from error
