# Mobile ALOHA: two ViperX arms side by side, facing forward. Grippers run from 0 closed to 1 open.
# Collision checks rely on the arms' positions and the table's height: measure them on your rig.
name: mobile_aloha
fps: 50
state: &columns [
  left_waist, left_shoulder, left_elbow, left_forearm_roll, left_wrist_angle, left_wrist_rotate, left_gripper,
  right_waist, right_shoulder, right_elbow, right_forearm_roll, right_wrist_angle, right_wrist_rotate, right_gripper,
]
action: *columns
base: [base_forward, base_yaw]
arms:
  - name: left
    joints: [left_waist, left_shoulder, left_elbow, left_forearm_roll, left_wrist_angle, left_wrist_rotate]
    grippers: [left_gripper]
    model: vx300s
    position: [0, 0.25, 0]
    yaw: 0
  - name: right
    joints: [right_waist, right_shoulder, right_elbow, right_forearm_roll, right_wrist_angle, right_wrist_rotate]
    grippers: [right_gripper]
    model: vx300s
    position: [0, -0.25, 0]
    yaw: 0
cameras: [cam_high, cam_left_wrist, cam_right_wrist]
table_height: 0.0
