# Interbotix ViperX 300 S with ALOHA fingers. Metres, radians and seconds.
# Offsets, position limits and velocity limits are the maker's; the acceleration limits are ours.
joints:
  - {name: waist, axis: z, offset: [0, 0, 0.079], lower: -3.14158, upper: 3.14158, max_velocity: 3.14, max_acceleration: 25}
  - {name: shoulder, axis: y, offset: [0, 0, 0.04805], lower: -1.85, upper: 1.256, max_velocity: 3.14, max_acceleration: 25}
  - {name: elbow, axis: y, offset: [0.05955, 0, 0.3], lower: -1.762, upper: 1.605, max_velocity: 3.14, max_acceleration: 25}
  - {name: forearm_roll, axis: x, offset: [0.2, 0, 0], lower: -3.14158, upper: 3.14158, max_velocity: 3.14, max_acceleration: 40}
  - {name: wrist_angle, axis: y, offset: [0.1, 0, 0], lower: -1.867, upper: 2.234, max_velocity: 3.14, max_acceleration: 40}
  - {name: wrist_rotate, axis: x, offset: [0.069744, 0, 0], lower: -3.14158, upper: 3.14158, max_velocity: 3.14, max_acceleration: 40}
tool: [0.1072, 0, 0]
start: [0, -0.96, 1.16, 0, -0.3, 0]
park: [0, -1.85, 1.55, 0, 0.8, 0]
