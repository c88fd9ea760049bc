# StableVLA fine-tuned on ALOHA. The server takes the wrist images in this order, and resizes all three.
cameras: {cam_high: full_image, cam_left_wrist: left_wrist_image, cam_right_wrist: right_wrist_image}
