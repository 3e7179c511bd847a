"""Why each pod and each job waits, and what would start it. No I/O."""
