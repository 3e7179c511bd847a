"""Real control planes and schedulers on loopback, behind a synchronous API. Linux only."""
