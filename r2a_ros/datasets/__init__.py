"""One reader for each demonstration format, all giving the same Demonstration type."""
