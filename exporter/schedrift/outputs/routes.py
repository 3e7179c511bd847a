"""The exporter's paths and headers, which its clients share."""

AUDIT_PATH = "/api/v1/audit"
EXPLAIN_PATH = "/api/v1/explain"
# The API server's proxy removes `Authorization`, and passes this on.
PROXIED_AUTHORIZATION = "Schedrift-Authorization"
