# openpi policies fine-tuned on RoboTwin 2.0, which take ALOHA's inputs.
cameras: {head_camera: cam_high, left_camera: cam_left_wrist, right_camera: cam_right_wrist}
image_size: [224, 224]
