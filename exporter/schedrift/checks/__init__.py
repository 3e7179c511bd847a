"""Pure functions from a cluster, and a scheduler's report of it, to findings. No I/O."""
