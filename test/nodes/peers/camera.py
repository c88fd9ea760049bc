"""A camera driver in its own process: `camera.py TOPIC [sim]` sends best-effort JPEG of a plain surface at 15 Hz.

It sends black while a file `black` is in the working directory, and repeats its last picture while `repeat` is.
"""

import sys
from pathlib import Path

import numpy as np
import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage

from r2a_ros.launcher.network import configure_dds
from r2a_ros.nodes.images import to_jpeg, to_raw


def publish():
    global image
    if not Path("repeat").exists():
        colour = (0, 0, 0) if Path("black").exists() else (200, 60, 20)
        image = to_jpeg(to_raw((colour + noise.integers(8, size=(120, 160, 1))).astype(np.uint8)), "camera")
    image.header.stamp = node.get_clock().now().to_msg()
    publisher.publish(image)


configure_dds()
rclpy.init()
node = rclpy.create_node("camera", parameter_overrides=[Parameter("use_sim_time", value="sim" in sys.argv[2:])])
noise, image = np.random.default_rng(0), None
publisher = node.create_publisher(CompressedImage, sys.argv[1], qos_profile_sensor_data)
node.create_timer(1 / 15, publish, clock=Clock(clock_type=ClockType.STEADY_TIME))
rclpy.spin(node)
