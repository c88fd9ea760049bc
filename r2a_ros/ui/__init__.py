"""What people look at: the report pages and the demo's video."""
