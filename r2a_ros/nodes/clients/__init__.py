"""Programs that talk to a running stack or rig, for the command line."""
