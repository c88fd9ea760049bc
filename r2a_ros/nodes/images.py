"""Makes image messages, with OpenCV alone."""

import cv2
from sensor_msgs.msg import CompressedImage
from sensor_msgs.msg import Image as RawImage

from r2a_msgs.msg import Observation
from r2a_ros.arrays import Image
from r2a_ros.recording.image_messages import to_rgb

JPEG_QUALITY = 90


def to_raw(picture: Image) -> RawImage:
    """An RGB array as a message."""
    height, width, _ = picture.shape
    message = RawImage(height=height, width=width, encoding="rgb8", step=3 * width)
    message.data.frombytes(picture.tobytes())  # Ten times faster than assigning.
    return message


def to_jpeg(message: RawImage, camera: str) -> CompressedImage:
    """A raw image, made small enough to cross a network."""
    bgr = cv2.cvtColor(to_rgb(message, camera), cv2.COLOR_RGB2BGR)
    _, data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    compressed = CompressedImage(header=message.header, format="rgb8; jpeg compressed bgr8")
    compressed.data.frombytes(data.tobytes())
    return compressed


def compact(message: RawImage | CompressedImage | Observation) -> CompressedImage | Observation:
    """An image, or a copy of an observation, with no raw picture left in it. Raises DataError."""
    if not isinstance(message, Observation):
        return to_jpeg(message, "a camera") if isinstance(message, RawImage) else message
    fields = {name: getattr(message, name) for name in message.get_fields_and_field_types()}
    names, images = fields.pop("image_names"), fields.pop("images")
    fields["compressed_image_names"] = [*message.compressed_image_names, *names]
    fields["compressed_images"] = [*message.compressed_images, *map(to_jpeg, images, names)]
    return Observation(**fields)
