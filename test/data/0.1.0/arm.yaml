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
park: [0, -1.75, 1.5, 0, 0, 0]  # folded, just clear of resting on the base

# Spheres [x, y, z, radius] fitted around the convex hull of each link's mesh. Wrist cameras are not covered.
links:
  - name: base
    frame: 0
    spheres: [
      [-0.148, 0.018, 0.017, 0.058], [-0.146, -0.029, 0.026, 0.059], [-0.087, 0.047, 0.039, 0.057],
      [-0.053, -0.067, 0.005, 0.057], [-0.053, -0.032, 0.072, 0.058], [-0.026, 0.05, 0.007, 0.057],
      [0.009, 0.028, 0.07, 0.056], [0.023, -0.054, 0.026, 0.058], [0.057, 0.064, 0.008, 0.058],
      [0.061, -0.016, 0.029, 0.058]]
  - name: shoulder
    frame: 1
    spheres: [
      [-0.039, 0.005, 0.002, 0.048], [-0.002, -0.031, 0.024, 0.048], [0.004, 0.03, 0.026, 0.049],
      [0.04, -0.002, 0.001, 0.048]]
  - name: upper_arm
    frame: 2
    spheres: [
      [-0.002, -0.017, 0.029, 0.05], [0.008, 0.038, 0.042, 0.052], [0.01, -0.016, 0.096, 0.05],
      [0.018, 0.041, 0.134, 0.051], [0.02, -0.027, 0.173, 0.051], [0.027, 0.025, 0.215, 0.051],
      [0.029, -0.021, 0.244, 0.05], [0.03, 0.03, 0.288, 0.053], [0.033, -0.016, 0.299, 0.052]]
  - name: upper_forearm
    frame: 3
    spheres: [
      [0.016, 0.025, 0, 0.035], [0.019, -0.026, 0.001, 0.036], [0.066, 0.03, 0.002, 0.035],
      [0.069, -0.023, -0.004, 0.034], [0.124, -0.018, 0.005, 0.035], [0.124, 0.019, -0.002, 0.035],
      [0.173, 0, -0.001, 0.034]]
  - name: lower_forearm
    frame: 4
    spheres: [[0.005, 0.012, 0, 0.037], [0.037, -0.014, -0.004, 0.035], [0.044, 0.036, 0.003, 0.037], [0.088, 0, 0, 0.037]]
  - name: wrist
    frame: 5
    spheres: [[0.01, 0, 0.002, 0.035], [0.041, 0, 0.023, 0.034], [0.045, 0, 0.002, 0.034]]
  - name: gripper
    frame: 6
    spheres: [
      [0.017, 0.002, -0.016, 0.031], [0.018, -0.007, 0.018, 0.031], [0.024, 0.032, 0.017, 0.031],
      [0.035, -0.035, -0.019, 0.029], [0.052, -0.033, 0.017, 0.031], [0.053, 0.032, -0.019, 0.031],
      [0.059, -0.061, 0, 0.031], [0.059, 0.061, 0.001, 0.031], [0.06, 0.013, 0.017, 0.031],
      [0.063, -0.015, -0.022, 0.031]]
  - name: left_finger
    frame: 6
    opening: [0, 0.036, 0]
    spheres: [
      [0.071, 0.005, 0.015, 0.019], [0.075, 0.004, -0.016, 0.02], [0.079, 0.019, -0.014, 0.019],
      [0.084, 0.012, 0.018, 0.019], [0.101, 0.006, -0.019, 0.018], [0.104, 0.007, 0.008, 0.019],
      [0.121, 0.006, 0, 0.018], [0.138, 0, 0, 0.017]]
  - name: right_finger
    frame: 6
    opening: [0, -0.036, 0]
    spheres: [
      [0.071, -0.005, 0.015, 0.019], [0.075, -0.004, -0.016, 0.02], [0.079, -0.019, -0.014, 0.019],
      [0.084, -0.012, 0.018, 0.019], [0.101, -0.006, -0.019, 0.018], [0.104, -0.007, 0.008, 0.019],
      [0.121, -0.006, 0, 0.018], [0.138, 0, 0, 0.017]]

# The pairs of one arm's links to check. The upper arm and the forearm are left to the elbow's limit: they lie
# against each other in the sleep pose, and their hulls can meet once the elbow is past 1.45.
self_collisions: [
  [base, upper_forearm], [base, lower_forearm], [base, wrist], [base, gripper], [base, left_finger], [base, right_finger],
  [shoulder, lower_forearm], [shoulder, wrist], [shoulder, gripper], [shoulder, left_finger], [shoulder, right_finger],
  [upper_arm, gripper], [upper_arm, left_finger], [upper_arm, right_finger],
  [upper_forearm, gripper], [upper_forearm, left_finger], [upper_forearm, right_finger]]
