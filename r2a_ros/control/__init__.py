"""The command loop: chunk timeline, limits, watchdogs and the episode. The clock is passed in."""
