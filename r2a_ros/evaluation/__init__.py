"""Paired episodes in simulation, through the same command loop as the robot."""

TOLERANCE = 1e-5
"""The largest difference that a replay counts as none. It stands here so that `r2a --help` imports nothing slow."""
