# Stationary ALOHA, brought up by the 2.0 release of Interbotix's aloha package.
robot: aloha
driver: interbotix
arms:
  left: {namespace: /follower_left, gripper: interbotix}
  right: {namespace: /follower_right, gripper: interbotix}
cameras:
  cam_high: {topic: /camera_high/camera/color/image_rect_raw}
  cam_left_wrist: {topic: /camera_wrist_left/camera/color/image_rect_raw}
  cam_right_wrist: {topic: /camera_wrist_right/camera/color/image_rect_raw}
  cam_low: {topic: /camera_low/camera/color/image_rect_raw}
