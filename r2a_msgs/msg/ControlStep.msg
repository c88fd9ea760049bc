# One command tick: all that went in, and the command that came out. A replay needs nothing else but the chunks.
uint64 index
float64 time
ControlEvent[] events

# The measurements, in the state and the action columns of the robot description.
float64[] state
float64[] pose

# When each arm, camera and node was last heard from.
float64[] input_times

# The command in force, whether this tick sent it, and whether the motors are known to hold it.
float64[] command
float64[2] base
bool sent
bool anchored

Status status
