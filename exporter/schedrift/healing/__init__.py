"""Mends a cache by sending its scheduler the event that it missed. Only `heal --apply` writes."""
