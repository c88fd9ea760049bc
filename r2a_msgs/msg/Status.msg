# The bridge's state, sent on every command tick.
builtin_interfaces/Time stamp
float32 rate_hz
bool simulated
bool dry_run

# idle, warming_up, moving, running, paused or fault
string phase

# Whether commands are being sent, as they still are while braking.
bool moving

# Why a task could not start now; empty when one can.
string obstacle

# Why the last episode ended; docs/safety.md lists the reasons.
string reason
string detail

# The running episode, or else the last one.
uint64 episode
string instruction
string mode
float32 elapsed_s

# How far through the demonstrated task the robot is, and how sure R2A is of that place. Both run from 0 to 1.
float32 progress
float32 confidence

# How far the last chunk was pulled towards the demonstrations, at most: 0 is the policy alone, 1 the reference.
float32 gate

# R2A's share of the arms' motion since the policy took over, from 0 to 1. In shadow mode, what it would have been.
float32 share

uint32 retries
float32 latency_s
uint32 starved_ticks

# The grippers whose fingers are kept from closing by something that they hold.
string[] holding

# Commands changed by a limit or a collision check since the bridge started.
uint32 clamps
