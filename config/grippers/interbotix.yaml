# The follower gripper as Interbotix's ROS 2 ALOHA package calibrates it: [closed, open].
finger_m: [0.0440, 0.0579]
motor_rad: [0.6197, 1.6214]
