"""Simulates Kueue's admission: quota, flavors, topologies, and the order of its queues."""
