"""Prints what the stack publishes, one JSON line a message."""

import json
import sys
from collections import Counter

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from visualization_msgs.msg import MarkerArray

from r2a_ros.launcher.network import configure_dds
from r2a_ros.messages import Source
from r2a_ros.nodes import topics
from r2a_ros.recording.fields import to_seconds


def listen(name, kind, topic, convert, qos=100):
    node.create_subscription(kind, topic, lambda message: print(json.dumps([name, convert(message)]), flush=True), qos)


def fields(message):
    values = {name: getattr(message, name) for name in message.get_fields_and_field_types()}
    plain = {name: value for name, value in values.items() if isinstance(value, (str, int, float, list))}
    return plain | {"stamp": to_seconds(message.stamp)}


def joints(message):
    return dict(zip(message.name, message.position, strict=True))


def points(message):
    return Counter(marker.ns for marker in message.markers for _ in marker.points)


def diagnostics(message):
    return {entry.name: {pair.key: float(pair.value) for pair in entry.values} for entry in message.status}


configure_dds()
rclpy.init()
node = rclpy.create_node("observer")
listen("status", topics.STATUS.type, topics.STATUS.name, fields)
listen("retrieval", topics.RETRIEVAL.type, topics.RETRIEVAL.name, fields)
listen("path", topics.CHUNKS[Source.RECTIFIER].type, topics.CHUNKS[Source.RECTIFIER].name, fields)
listen("aligned", topics.CHUNKS[Source.POLICY].type, topics.CHUNKS[Source.POLICY].name, lambda chunk: chunk.aligned)
listen("command", JointState, "/follower_left/commands/joints", joints)
listen("joints", JointState, "/follower_left/joint_states", joints, qos_profile_sensor_data)
listen("right_command", JointState, "/follower_right/commands/joints", joints)
listen("right_joints", JointState, "/follower_right/joint_states", joints, qos_profile_sensor_data)
listen("base", Twist, "/mobile_base/cmd_vel", lambda twist: [twist.linear.x, twist.angular.z])
listen("diagnostics", DiagnosticArray, "/diagnostics", diagnostics)
if "view" in sys.argv:
    listen("arms", MarkerArray, "/r2a/view/arms", points)
    listen("correction", MarkerArray, "/r2a/view/correction", points)
if "other_robot" in sys.argv:
    listen("other_robot", JointState, "/cell/measured", joints)
rclpy.spin(node)
