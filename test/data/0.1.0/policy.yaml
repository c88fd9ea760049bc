# GR00T's LIBERO fine-tunes. Despite their names, roll, pitch and yaw hold a rotation vector.
cameras: {agentview: image, eye_in_hand: wrist_image}
image_size: [256, 256]
groups: {x: [x], y: [y], z: [z], roll: [rx], pitch: [ry], yaw: [rz], gripper: [gripper, right_finger]}
action_units:
  gripper: {robot: [1, -1], policy: [0, 1]}  # closed, open
