"""Follows Kueue's admission on paper: quota, flavors, topologies, and the order of its queues."""
