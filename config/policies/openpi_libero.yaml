# openpi's LIBERO policies, such as pi05_libero. Their gripper is LIBERO's own: -1 opens and 1 closes.
cameras: {agentview: observation/image, eye_in_hand: observation/wrist_image}
image_size: [224, 224]
state_key: observation/state
images_key: null
channels_first: false
