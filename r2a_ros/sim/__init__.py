"""A MuJoCo Mobile ALOHA with three tasks, scripted experts and distribution shifts."""
