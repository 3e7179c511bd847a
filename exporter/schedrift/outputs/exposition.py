"""Renders the metrics once for each audit, so that a scrape does no work."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, exposition
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from schedrift.audit.poller import DURATION_BUCKETS
from schedrift.outputs.body import Body
from schedrift.outputs.catalog import METRICS, Scene


class _Audited(Collector):
    def __init__(self, scene: Scene) -> None:
        self._families = list(_families(scene))

    def collect(self) -> list[Metric]:
        return self._families


def _families(scene: Scene) -> Iterator[Metric]:
    for metric in METRICS:
        if metric.type == "histogram":
            totals = accumulate(scene.record.durations[bound] for bound in DURATION_BUCKETS)
            buckets = list(zip(map(floatToGoString, DURATION_BUCKETS), totals, strict=True))
            yield HistogramMetricFamily(metric.name, metric.help, buckets, scene.record.seconds)
        elif series := metric.series(scene):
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
    def of(cls, scene: Scene) -> "Exposition":
        return cls(_Audited(scene))

    def for_client(self, accept: str) -> Body:
        return self._open if "openmetrics" in exposition.choose_encoder(accept)[1] else self._classic
