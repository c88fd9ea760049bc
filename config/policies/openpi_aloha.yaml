# openpi's ALOHA policies, such as pi05_aloha and its fine-tunes. The server flips joints and converts
# grippers itself (adapt_to_pi), so none of that is repeated here.
cameras: {cam_high: cam_high, cam_low: cam_low, cam_left_wrist: cam_left_wrist, cam_right_wrist: cam_right_wrist}
optional_cameras: [cam_low, cam_left_wrist, cam_right_wrist]
image_size: [224, 224]
