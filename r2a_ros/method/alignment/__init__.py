"""Reference views, and bringing live images back to them."""
