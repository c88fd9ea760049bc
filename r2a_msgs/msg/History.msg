# The steps since the last Observation, at the demonstrations' rate, up to the one with the same stamp.
uint64 episode
builtin_interfaces/Time stamp
string instruction
string mode
bool warm_up

# One row a step, in the state and the action columns of the robot description.
float32[] states
float32[] commands
