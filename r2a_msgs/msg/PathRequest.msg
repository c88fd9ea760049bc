# Asks the rectifier for a collision-free path from a state, in the columns of the robot description.
uint64 episode
builtin_interfaces/Time stamp

# task (a demonstrated start for the instruction), start or park
string goal
string instruction

# What is measured, and the last command, from which the path sets out.
float32[] state
float32[] command
