"""Renders the metrics once for each audit, so that a scrape does no work."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics, exposition
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from schedrift.outputs.body import Body
from schedrift.outputs.catalog import METRICS, MetricInputs


class _Audited(Collector):
    def __init__(self, inputs: MetricInputs) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._families = list(_families(inputs))

    def collect(self) -> list[Metric]:
        return self._families


def _families(inputs: MetricInputs) -> Iterator[Metric]:
    for metric in METRICS:
        if metric.type == "histogram":
            yield from inputs.stats.durations.collect()
        elif series := metric.series(inputs):
            shape = CounterMetricFamily if metric.type == "counter" else GaugeMetricFamily
            family = shape(metric.name, metric.help, labels=metric.labels)
            for labels, value in sorted(series.items()):
                family.add_metric(list(map(str, labels)), value)
            yield family


class Exposition:
    def __init__(self, collector: Collector) -> None:
        registry = CollectorRegistry()
        registry.register(collector)
        ProcessCollector(registry=registry)
        self._classic = Body.of(exposition.generate_latest(registry), exposition.CONTENT_TYPE_PLAIN_0_0_4)
        encode, content_type = exposition.choose_encoder("application/openmetrics-text;version=1.0.0")
        self._open = Body.of(encode(registry), content_type)

    @classmethod
    def of(cls, inputs: MetricInputs) -> "Exposition":
        return cls(_Audited(inputs))

    def for_client(self, accept: str) -> Body:
        return self._open if "openmetrics" in exposition.choose_encoder(accept)[1] else self._classic
