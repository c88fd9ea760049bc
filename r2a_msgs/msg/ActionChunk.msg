# Actions that answer one Observation or PathRequest.

# Both are echoed from the request. The bridge places the chunk in time by this stamp, so clocks need not agree.
uint64 episode
builtin_interfaces/Time stamp

# policy, retriever or rectifier
string source

# Absolute targets, one row of len(joint_names) values a step: radians for joints, 0 closed to 1 open for
# grippers, m/s and rad/s for the base. A rectifier's chunk is empty when no move is needed.
float64 step_period_s
string[] joint_names
float32[] actions

# Why there are no actions, when the source failed.
string error

# From the policy: what was undone in the observation that it was given, such as "cam_high: camera, light".
string[] aligned

# From the policy: how the instruction compares with the model's tasks, which the other nodes then need not work out.
# Each task's probability, how far the wording is like any from 0 to 1, and the demonstrated wording that surely means
# the same, if one does. There are no probabilities without a model, or in mode off.
float32[] task_probabilities
float64 familiarity
string task

# From the retriever: finished or stalled, to end the episode. Beside an error: blind_camera or bad_chunk.
string verdict
