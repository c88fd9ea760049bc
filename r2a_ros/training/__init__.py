"""Fits the method to demonstrations."""
