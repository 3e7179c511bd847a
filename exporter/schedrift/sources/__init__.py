"""Ways to get a scheduler's report: a file, HTTP, a relay, `pods/exec`, or a local process."""
