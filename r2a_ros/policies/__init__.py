"""One client for each kind of frozen policy, behind one interface."""
