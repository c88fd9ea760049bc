# The follower gripper as the original ALOHA code, ACT++ and openpi calibrate it: [closed, open].
finger_m: [0.01844, 0.05800]
motor_rad: [-0.6213, 1.4910]
