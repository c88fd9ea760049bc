"""Thin rclpy adapters; the only package that imports ROS."""

from r2a_ros.nodes.interfaces import preload

preload()
