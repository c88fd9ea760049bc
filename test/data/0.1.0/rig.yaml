# Mobile ALOHA, brought up by the `main` release of Interbotix's aloha package.
robot: robot.yaml
driver: interbotix
arms:
  left: {namespace: /follower_left, gripper: interbotix}
  right: {namespace: /follower_right, gripper: interbotix}
cameras:
  cam_high: {topic: /cam_high/camera/color/image_rect_raw}
  cam_left_wrist: {topic: /cam_left_wrist/camera/color/image_rect_raw}
  cam_right_wrist: {topic: /cam_right_wrist/camera/color/image_rect_raw}
base_namespace: /mobile_base
