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
float32 progress
float32 confidence
float32 gate  # the largest in the last chunk
uint32 retries
float32 latency_s
uint32 starved_ticks

# Commands changed by a limit or a collision check since the bridge started.
uint32 clamps
