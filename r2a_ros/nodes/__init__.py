"""Thin rclpy adapters; the only package that imports ROS."""
