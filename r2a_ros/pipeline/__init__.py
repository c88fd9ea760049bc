"""R2A put together once: the start, policy and correction stages, without ROS."""
