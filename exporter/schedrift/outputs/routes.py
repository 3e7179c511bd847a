"""The exporter's paths, which its clients share."""

AUDIT_PATH = "/api/v1/audit"
EXPLAIN_PATH = "/api/v1/explain"
