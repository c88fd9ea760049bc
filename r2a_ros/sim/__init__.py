"""Environments for evaluation, and our own: a MuJoCo Mobile ALOHA with three tasks, scripted experts and shifts."""
