"""The exporter's paths and headers, which its clients share."""

AUDIT_PATH = "/api/v1/audit"
EXPLAIN_PATH = "/api/v1/explain"
FORECAST_PATH = "/api/v1/forecast"
QUEUES_PATH = "/api/v1/queues"
# The API server's proxy removes `Authorization`, and passes this on.
PROXIED_AUTHORIZATION = "Schedrift-Authorization"
