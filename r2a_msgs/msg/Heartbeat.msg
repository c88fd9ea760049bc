# Sent five times a second by every active node.
string node

# Tells two processes with one name apart.
uint64 instance

# The hash of the model that the node has loaded; empty without one.
string model
