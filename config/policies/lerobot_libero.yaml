# LeRobot policies trained on its LIBERO data set.
cameras: {agentview: image, eye_in_hand: image2}
image_size: [256, 256]
