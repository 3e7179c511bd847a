"""What schedrift costs on a large cluster, and whether it stays quiet on a busy one."""
