"""bridge_node, the only writer to the robot."""
