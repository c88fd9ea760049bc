# What the retriever found for the corrected chunk with the same episode and stamp.
uint64 episode
builtin_interfaces/Time stamp

# The likeliest demonstrated instruction; progress and confidence run from 0 to 1.
string task
float32 progress
float32 confidence

# R2A's share of the arms' motion since the policy took over, from 0 to 1.
float32 share

# Missed grasps tried again so far in this episode. During a retry, its motion replaces the corrected chunk.
uint32 retries

# The demonstrations that the reference is averaged from.
string[] demonstrations
float32[] weights

# One row a step. Outside a retry, corrected = policy + gate * (reference - policy).
float64 step_period_s
string[] joint_names
float32[] reference
float32[] gate
