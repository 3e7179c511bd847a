class Problem(Exception):  # noqa: N818
    """Something outside schedrift is wrong. The message names the cause and is shown as it is."""
