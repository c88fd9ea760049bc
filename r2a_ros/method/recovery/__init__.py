"""Verdicts on grasps, and retries of those that missed."""
