# LIBERO's Panda, moved by end-effector deltas. The state is the one that LIBERO policies take: position (m),
# rotation vector (rad) and the two fingers (m). R2A turns the deltas into absolute poses and back.
name: libero
fps: 20
action_space: end_effector_delta
state: [x, y, z, rx, ry, rz, gripper, right_finger]
action: [x, y, z, rx, ry, rz, gripper]
arms:
  - name: arm
    joints: [x, y, z, rx, ry, rz]
    grippers: [gripper]
cameras: [agentview, eye_in_hand]
