"""Paired episodes in simulation, through the same command loop as the robot."""
