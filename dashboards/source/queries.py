"""PromQL that follows the dashboards' variables and counts each replica's findings once."""

SCHEDULER = 'scheduler=~"$scheduler"'


def series(metric: str, *matchers: str) -> str:
    scope = ('cluster=~"$cluster"', 'job=~"$job"', 'instance=~"$instance"')
    return f"{metric}{{{', '.join((*scope, *matchers))}}}"


def total(selector: str, own_labels: str, by: str = "") -> str:
    """Replicas report the same thing, so take the highest of each series before adding up."""
    once = f"max by (cluster, {own_labels}) ({selector})"
    return f"sum by ({by}) ({once})" if by else f"sum({once})"


def rate(metric: str, *matchers: str) -> str:
    return f"rate({series(metric, *matchers)}[$__rate_interval])"


def ours(expression: str) -> str:
    """Every exporter has process_* series, and "All" jobs would match them."""
    return f"{expression} and on (cluster, job, instance) {series('schedrift_build_info')}"
