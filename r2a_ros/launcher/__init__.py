"""Starting the stack: its processes, their supervision, DDS profiles and the build of r2a_msgs."""
