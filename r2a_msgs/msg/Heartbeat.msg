# Sent five times a second by every active node.
string node

# Tells two processes with one name apart.
uint64 instance
