"""Forecasts of random manifests, against what real schedulers do once they are submitted."""
