"""The site's status in Prometheus's form."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from derain.jobs.serve.site import Site

# Each has its kind, its name, the field of the status that it shows, and its help.
_OF_CAMERAS = (
    (GaugeMetricFamily, "camera_up", "is_up", "Whether the camera sends frames."),
    (GaugeMetricFamily, "rain", "rain", "The rain level, from 0 to 1."),
    (GaugeMetricFamily, "delay_seconds", "delay", "From a frame's arrival to its outputs."),
    (GaugeMetricFamily, "fps", "fps", "Frames a second."),
    (CounterMetricFamily, "frames", "frames", "Frames that were handed to the outputs."),
    (CounterMetricFamily, "treated_frames", "treated", "Frames that rain was removed from."),
    (CounterMetricFamily, "bypassed_frames", "bypassed", "Rainy frames left so, to catch up."),
    (CounterMetricFamily, "dropped_frames", "dropped", "Frames lost to overload."),
    (CounterMetricFamily, "reconnections", "reconnections", "Returns after an outage."),
)
_OF_OUTPUTS = (
    (GaugeMetricFamily, "output_up", "is_up", "Whether the output takes frames."),
    (CounterMetricFamily, "output_dropped_frames", "dropped", "Frames that it could not take."),
)


def registry_for(site: Site) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_SiteCollector(site))
    ProcessCollector(registry=registry)
    return registry


class _SiteCollector(Collector):
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[Metric]:
        statuses = {name: camera.status for name, camera in self._site.cameras.items()}
        for kind, name, field, explanation in _OF_CAMERAS:
            family = kind(f"derain_{name}", explanation, labels=["camera"])
            for camera, status in statuses.items():
                family.add_metric([camera], getattr(status, field))
            yield family
        for kind, name, field, explanation in _OF_OUTPUTS:
            family = kind(f"derain_{name}", explanation, labels=["camera", "kind", "output"])
            for camera, status in statuses.items():
                for number, output in enumerate(status.outputs):
                    family.add_metric([camera, output.kind, str(number)], getattr(output, field))
            yield family
