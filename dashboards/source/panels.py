"""The three kinds of panel that the dashboards use."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import NamedTuple

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")


class Column(NamedTuple):
    query: str
    unit: str = "short"
    color: str = ""  # of any value from 1 up


def number(
    title: str, description: str, query: str, *, color: str = "", above: float = 1, unit: str = "short"
) -> stat.Panel:
    """Green until `above`, if it has a colour. Missing data is grey, since it is not a zero."""
    unknown = models.SpecialValueMap(
        options=models.DashboardSpecialValueMapOptions(
            match=models.SpecialValueMatch.NULL,
            result=models.ValueMappingResult(text="No data", color="gray"),
        )
    )
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .with_target(_query(query, 0).instant())
        .unit(unit)
        .mappings([unknown])
        .thresholds(_steps("green", color, above) if color else _steps("text", "text", above))
        .graph_mode(options.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def graph(title: str, description: str, queries: Mapping[str, str], unit: str = "short") -> timeseries.Panel:
    """`queries` maps each legend to its query."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    tooltip = common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI)
    return (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .targets(
            [
                _query(query, index).range().legend_format(name)
                for index, (name, query) in enumerate(queries.items())
            ]
        )
        .unit(unit)
        .min(0)
        .fill_opacity(10)
        .line_interpolation(options.LineInterpolation.STEP_AFTER)
        .legend(legend.placement(options.LegendPlacement.BOTTOM))
        .tooltip(tooltip.sort(options.SortOrder.DESCENDING))
    )


def listing(title: str, description: str, labels: str, columns: Mapping[str, Column]) -> table.Panel:
    """One row for each combination of `labels`, sorted by the first of `columns`."""
    names = {label: label.removeprefix("object_").capitalize() for label in labels.split(", ")}
    if "object_kind" in names:
        names["object_kind"] = "Object"
    # Grafana numbers the value fields only where there are several.
    fields = [f"Value #{letter}" for letter in ascii_uppercase] if len(columns) > 1 else ["Value"]
    names |= dict(zip(fields, columns, strict=False))
    organize = {
        "excludeByName": {"Time": True},
        "indexByName": {field: index for index, field in enumerate(names)},
        "renameByName": names,
    }
    panel = (
        table.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .unit("short")
        .filterable(True)
        .with_transformation(models.DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(models.DataTransformerConfig(id_val="organize", options=organize))
        .sort_by([common.TableSortByFieldState().display_name(next(iter(columns))).desc(True)])
    )
    for index, (name, column) in enumerate(columns.items()):
        panel.with_target(_query(column.query, index).instant().format(PromQueryFormat.TABLE))
        settings = {"unit": column.unit}
        if column.color:
            settings["thresholds"] = _steps("text", column.color, 1).build()
            settings["custom.cellOptions"] = {"type": "color-text"}
        panel.override_by_name(name, [models.DynamicConfigValue(*setting) for setting in settings.items()])
    return panel


def linked(panel: table.Panel, column: str, board: str) -> table.Panel:
    """Makes a column open a dashboard narrowed to the value that was clicked."""
    url = (
        f"/d/schedrift-{board}?${{__url_time_range}}&${{datasource:queryparam}}"
        f"&${{cluster:queryparam}}&var-{column.lower()}=${{__value.raw}}"
    )
    link = {"title": f"Open {board}", "url": url}
    return panel.override_by_name(column, [models.DynamicConfigValue("links", [link])])


def _query(expression: str, index: int) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).expr(expression).ref_id(ascii_uppercase[index])


def _steps(below: str, above: str, limit: float) -> dashboard.ThresholdsConfig:
    steps = [models.Threshold(color=below), models.Threshold(value=limit, color=above)]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps)
