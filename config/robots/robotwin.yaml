# RoboTwin 2.0's Aloha-AgileX. Grippers run from 0 closed to 1 open. There is no geometry, so moves to a
# demonstrated start are plain interpolations. RoboTwin saves every 15th step of its 250 Hz simulation.
name: robotwin
fps: 16.667
state: &columns [
  left_joint_1, left_joint_2, left_joint_3, left_joint_4, left_joint_5, left_joint_6, left_gripper,
  right_joint_1, right_joint_2, right_joint_3, right_joint_4, right_joint_5, right_joint_6, right_gripper,
]
action: *columns
arms:
  - name: left
    joints: [left_joint_1, left_joint_2, left_joint_3, left_joint_4, left_joint_5, left_joint_6]
    grippers: [left_gripper]
  - name: right
    joints: [right_joint_1, right_joint_2, right_joint_3, right_joint_4, right_joint_5, right_joint_6]
    grippers: [right_gripper]
cameras: [head_camera, left_camera, right_camera]
