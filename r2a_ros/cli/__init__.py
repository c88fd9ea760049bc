"""The r2a command."""
