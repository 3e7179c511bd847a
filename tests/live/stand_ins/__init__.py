"""Stand-ins for the programs that no package holds, and for faults that the real ones do not show on cue.

Their cache is the cluster as it was at the last `catch_up()`, so any later change is a lost event.
"""
