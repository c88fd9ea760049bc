# The MuJoCo Mobile ALOHA. Its base is parked at the table.
robot: mobile_aloha
driver: sim
arms:
  left: {namespace: /follower_left, gripper: stanford}
  right: {namespace: /follower_right, gripper: stanford}
cameras:
  cam_high: {topic: /cam_high/camera/color/image_rect_raw}
  cam_low: {topic: /cam_low/camera/color/image_rect_raw}
