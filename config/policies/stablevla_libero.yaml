# StableVLA's LIBERO checkpoints. The server resizes and crops the images.
cameras: {agentview: full_image, eye_in_hand: wrist_image}
action_units:
  gripper: {robot: [1, -1], policy: [0, 1]}  # closed, open
