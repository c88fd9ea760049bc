"""The command loop: chunk interpolation, limits, watchdogs and the episode. The clock is passed in."""
