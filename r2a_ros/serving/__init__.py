"""R2A as a proxy in front of a policy, for clients that know nothing of it."""
