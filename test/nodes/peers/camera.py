"""A camera driver in its own process: `camera.py TOPIC [sim]` sends best-effort JPEG at 15 Hz."""

import sys

import numpy as np
import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage

from r2a_ros.nodes.images import to_jpeg, to_raw
from r2a_ros.nodes.network import configure_dds


def publish():
    image.header.stamp = node.get_clock().now().to_msg()
    publisher.publish(image)


configure_dds()
rclpy.init()
node = rclpy.create_node("camera", parameter_overrides=[Parameter("use_sim_time", value="sim" in sys.argv[2:])])
image = to_jpeg(to_raw(np.full((480, 640, 3), (200, 60, 20), np.uint8)), "camera")
publisher = node.create_publisher(CompressedImage, sys.argv[1], qos_profile_sensor_data)
node.create_timer(1 / 15, publish, clock=Clock(clock_type=ClockType.STEADY_TIME))
rclpy.spin(node)
