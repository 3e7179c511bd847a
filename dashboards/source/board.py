"""What the dashboards share: variables, links and layout."""

from collections.abc import Mapping, Sequence
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as models

from dashboards.source.panels import DATASOURCE
from dashboards.source.queries import series

_WIDTH = 24

Line = tuple[int, Sequence[Any]]  # a height, and the panels that share it


def variable(name: str, selector: str, everything: str = ".*", selected: str = "") -> dashboard.QueryVariable:
    """By default "All" also matches a series without the label, such as `cluster` on a single Prometheus."""
    query = f"label_values({selector}, {name})"
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(DATASOURCE)
        .query(query)
        .definition(query)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(everything)
        .current(models.VariableOption(text=selected or "All", value=selected or "$__all"))
    )


def board(
    name: str,
    title: str,
    description: str,
    rows: Mapping[str, Sequence[Line]],
    variables: Sequence[dashboard.QueryVariable] = (),
) -> models.Dashboard:
    siblings = dashboard.DashboardLink("schedrift").type(models.DashboardLinkType.DASHBOARDS)
    builder = (
        dashboard.Dashboard(f"schedrift / {title}")
        .uid(f"schedrift-{name}")
        .description(description)
        .tags(["schedrift"])
        .readonly()
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .time("now-6h", "now")
        .refresh("1m")
        .link(siblings.tags(["schedrift"]).include_vars(True).keep_time(True))
        .variables(
            [
                dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"),
                variable("cluster", "schedrift_build_info"),
                variable("job", 'schedrift_build_info{cluster=~"$cluster"}', ".+"),
                variable("instance", 'schedrift_build_info{cluster=~"$cluster", job=~"$job"}', ".+"),
                *variables,
            ]
        )
    )
    for heading, lines in rows.items():
        builder.with_row(dashboard.Row(heading))
        for height, panels in lines:
            for panel in panels:
                builder.with_panel(panel.height(height).span(_WIDTH // len(panels)))
    built = builder.build()
    built.links[0].placement = None  # The SDK's default tucks the links away in a menu.
    for number, panel in enumerate(built.panels, start=1):
        panel.id_val = number
    return built


def scheduler_variable() -> dashboard.QueryVariable:
    # No one metric has them all: Karpenter has a cache but no pods of its own.
    return variable("scheduler", series("", '__name__=~"schedrift_.+"'))
