"""A finished audit as metrics, JSON, terminal text and a web page."""
