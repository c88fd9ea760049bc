# Something from outside that the command loop took in between two ticks.

# start, hold, pause, resume, reset or chunk
string kind
float64 time

# The goal of a start, the reason of a hold, or the source of a chunk.
string name

# The instruction of a start, or the detail of a hold.
string text

# The episode that started, or that the chunk belongs to.
uint64 episode

# Of a start.
string mode
float64 timeout_s

# Of a chunk.
float64 stamp
