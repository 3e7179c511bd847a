"""Single classes, driven by a clock that the test moves."""
