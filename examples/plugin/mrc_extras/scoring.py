from mrc_cli.analysis.facets import Facet, FacetOptions, Group
from mrc_cli.metrics.base import Metric
from mrc_cli.metrics.overlap import OverlapMetric
from mrc_cli.records import Record


class Verbatim(OverlapMetric):
    name = "verbatim"

    def normalise(self, text: str) -> str:
        return text


def build_number_facet(_: FacetOptions) -> Facet:
    def assign_group(record: Record, _: Metric) -> Group:
        has_digit = any(map(str.isdigit, record.get("question", "")))
        return Group(0, "number") if has_digit else Group(1, "no number")

    return Facet(assign_group)
