"""Writing and reading runs as ROS 2 bags, without ROS, and the fault recorder."""
