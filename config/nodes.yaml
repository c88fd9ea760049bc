# The stack, described once. The launch file, `r2a up`, the nodes and docs/reference.md all read this.
# Every parameter is a launch argument of the same name. Its type is that of its default.

nodes:
  sim_node:
    parameters: [robot, task, seed, shift, strength, camera_rate_hz]
  player_node:
    parameters: [robot, bag, rate, loop, instruction]
  vla_node:
    parameters: [robot, model, mode, align, policy, policy_config, policy_rate_hz, image_timeout_s, bag]
  rectifier_node:
    parameters: [robot, model, mode]
  retriever_node:
    parameters: [robot, model, mode, max_gate, retry, auto_end]
  bridge_node:
    parameters: [robot, model, mode, align, max_gate, retry, auto_end, policy, policy_config, policy_rate_hz, record,
                 bag, dry_run, speed, episode_timeout_s, command_rate_hz, query_period_s,
                 joint_timeout_s, image_timeout_s, reply_timeout_s, warm_up_timeout_s, node_timeout_s,
                 tracking_error_rad, tracking_timeout_s, base_speed_m_s, base_turn_rad_s]

parameters:
  robot:
    default: sim
    description: The rig to drive; a name in config/rigs or the path of your own file.
  policy:
    default: ""
    description: The frozen policy's URL. Required on hardware; in simulation it defaults to `demo`.
  policy_config:
    default: ""
    description: The policy's conventions; a name in config/policies or the path of your own file.
  policy_rate_hz:
    default: 0.0
    range: [0, 1000]
    description: Steps per second in the policy's chunks; 0 takes the rate of the demonstrations.
  model:
    default: ""
    description: The R2A model's folder. Required on hardware unless mode is off; in simulation it defaults to the shipped one.
  mode:
    default: correct
    choices: [correct, shadow, "off"]
    description: "`shadow` runs the policy uncorrected and publishes what R2A would have done; `off` leaves R2A out."
  align:
    default: true
    description: Whether a moved camera, other light and rewording are undone for the policy, in `correct` mode.
  max_gate:
    default: 1.0
    range: [0, 1]
    description: The cap on the gate, which is how far a chunk is pulled towards the demonstrations. At 0, none is changed by blending.
  retry:
    default: true
    description: Whether an arm that has missed a grasp tries again nearby, in `correct` mode.
  auto_end:
    default: true
    description: Whether an episode ends once the policy has finished or stalled, in `correct` mode.
  network:
    default: local
    choices: [local, lab]
    description: "`lab` opens the stack, without authentication, to everyone on the network, and sends images as JPEG."
  nodes:
    default: ""
    description: The nodes to start here, separated by commas; empty starts all. For two machines, or to restart one node.
  record:
    default: ""
    description: A new folder to record a bag into.
  dry_run:
    default: false
    description: Run everything, but send nothing to the motors.
  speed:
    default: 1.0
    range: [0.05, 1]
    description: Plays every motion at this share of its speed, and lowers the arms' velocity limits to match.
  episode_timeout_s:
    default: 20.0
    range: [0.1, 3600]
    description: How long a task runs at full speed when its goal gives no limit.
  command_rate_hz:
    default: 50.0
    range: [25, 100]
    description: Commands per second. The simulation takes 50 at most.
  query_period_s:
    default: 0.5
    range: [0.02, 10]
    description: The longest time between observations. A slow policy or a short chunk is asked sooner.
  joint_timeout_s:
    default: 0.1
    range: [0.02, 1]
    description: Older joint states cause a hold.
  image_timeout_s:
    default: 0.5
    range: [0.02, 5]
    description: An older image causes a hold.
  reply_timeout_s:
    default: 2.0
    range: [0.1, 60]
    description: A policy, retriever or rectifier that takes longer to answer causes a hold.
  warm_up_timeout_s:
    default: 120.0
    range: [0.1, 1800]
    description: The same for each episode's first call, during which nothing moves.
  node_timeout_s:
    default: 1.0
    range: [0.5, 60]
    description: A node that is silent for longer causes a hold.
  tracking_error_rad:
    default: 0.3
    range: [0.01, 1.5]
    description: A joint that is further from its command than this...
  tracking_timeout_s:
    default: 0.3
    range: [0.02, 5]
    description: ...for longer than this causes a hold.
  base_speed_m_s:
    default: 0.5
    range: [0.01, 1]
    description: The base's forward speed limit.
  base_turn_rad_s:
    default: 0.8
    range: [0.01, 1]
    description: The base's turning speed limit.
  task:
    default: banana_to_pot
    description: The task of the first simulated scene.
  seed:
    default: 0
    range: [0, 2147483647]
    description: The seed of the first simulated scene.
  shift:
    default: none
    description: How the first simulated scene differs from the demonstrations.
  strength:
    default: 3
    range: [1, 5]
    description: How strong that shift is.
  camera_rate_hz:
    default: 10.0
    range: [2.5, 50]
    description: Frames per simulated second from each simulated camera.
  bag:
    default: ""
    description: A bag to play in place of the robot, as a dry run. Its own robot, model and policy become the defaults.
  rate:
    default: 1.0
    range: [0.05, 10]
    description: The top speed at which the bag is played.
  loop:
    default: false
    description: Play the bag again and again.
  instruction:
    default: ""
    description: The task to run while the bag plays; by default, the recorded ones.
