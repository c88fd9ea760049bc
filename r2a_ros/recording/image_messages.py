"""Decodes ROS image messages without importing ROS, so that bags and live cameras can be read alike."""

from typing import Any

import cv2
import numpy as np

from r2a_ros.arrays import Image
from r2a_ros.errors import DataError

# Bytes per pixel, and the conversion to RGB. OpenCV names Bayer patterns by row two, ROS by row one.
_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
}


def to_rgb(message: Any, camera: str) -> Image:
    """The picture in an Image or CompressedImage, by its declared encoding. Raises DataError."""
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        picture = cv2.imdecode(data, cv2.IMREAD_COLOR) if len(data) else None
        if picture is None:
            raise DataError(f"Cannot decode {camera}'s {message.format!r} image. Publish JPEG or PNG.")
        # image_transport says "compressed rgb8" when it gave the encoder red first, where it expects blue.
        return picture if "compressed rgb8" in message.format else cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
    if message.encoding not in _ENCODINGS:
        raise DataError(f"{camera} is encoded as {message.encoding!r}. Publish one of {', '.join(_ENCODINGS)}.")
    depth, conversion = _ENCODINGS[message.encoding]
    height, width = message.height, message.width
    if not (0 < width * depth <= message.step and 0 < len(data) == height * message.step):
        raise DataError(f"{camera}'s {len(data)} bytes are not a {width}×{height} image. Check its driver.")
    picture = data.reshape(height, message.step)[:, : width * depth].reshape(height, width, depth)
    return picture if conversion is None else cv2.cvtColor(picture, conversion)


def observed_images(observation: Any) -> dict[str, Image]:
    """The pictures in an r2a_msgs/Observation, by camera."""
    names = [*observation.image_names, *observation.compressed_image_names]
    images = zip(names, [*observation.images, *observation.compressed_images], strict=True)
    return {name: to_rgb(image, name) for name, image in images}
