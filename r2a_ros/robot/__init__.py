"""The robot: description, kinematics, collision, planning and gripper calibration."""
