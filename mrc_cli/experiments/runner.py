"""Execution of an experiment: one result for each configuration, whether or not it can run."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

from mrc_cli import runs
from mrc_cli.analysis import FACETS
from mrc_cli.analysis.facet_analysis import QuestionOutcome, analyse_predictions
from mrc_cli.analysis.facets import FacetOptions, parse_edges
from mrc_cli.analysis.lengths import Unit
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.evaluation.scoring import choose_metric, get_metric
from mrc_cli.experiments.configurations import Configuration, expand_configurations
from mrc_cli.experiments.definition import Definition
from mrc_cli.experiments.run_store import DevSet, RunStore, obtain_predictions, predict_dev_set
from mrc_cli.models import MODELS
from mrc_cli.records import Record

BY_EPOCH = "epoch"

log = logging.getLogger(__name__)


@dataclass
class ConfigurationResult:
    """The finished seeds of a configuration.

    Attributes:
        configuration: The row and the grid point.
        finished_runs: One run per seed; empty for a reader that needs no training.
        outcomes: For each seed, the outcome of each dev question, in the same order.
        unavailable: The reason why some or all seeds have no result.
    """

    configuration: Configuration
    finished_runs: list[runs.Run] = field(default_factory=list)
    outcomes: list[list[QuestionOutcome]] = field(default_factory=list)
    unavailable: str | None = None

    @property
    def has_failed(self) -> bool:
        """Whether it is unavailable for a reason that the definition does not declare."""
        return self.unavailable != self.configuration.row.unavailable


def run_experiment(definition: Definition, store: RunStore) -> list[ConfigurationResult]:
    """Train and score each configuration. A failure affects only its own result.

    Raises:
        UsageError: The definition is invalid. This is detected before any training.
    """
    results = [
        ConfigurationResult(configuration, unavailable=configuration.row.unavailable)
        for configuration in expand_configurations(definition)
    ]
    pending = [result for result in results if not result.unavailable]
    models = [MODELS[str(result.configuration.row.model)] for result in pending]
    if len(task_names := sorted({model.task.name for model in models})) > 1:
        raise UsageError(f"the rows have different tasks: {', '.join(task_names)}. Use only one.")
    if not pending:
        return results
    try:
        dev = store.save_dev_set(definition.dev, models[0].task, definition.dev_size)
    except MrcError as error:
        for result in pending:
            result.unavailable = str(error)
        return results
    runner = _Runner(definition, store, dev, results)
    for result in pending:
        try:
            runner.run_seeds(result)
        except MrcError as error:
            result.unavailable = str(error)
            log.info("%s is unavailable; continuing", result.configuration.label)
    return results


class _Runner:
    def __init__(
        self,
        definition: Definition,
        store: RunStore,
        dev: DevSet,
        results: list[ConfigurationResult],
    ) -> None:
        self._definition, self._store, self._dev, self._results = definition, store, dev, results
        edges = () if definition.buckets is None else parse_edges(definition.buckets)
        self._facet_options = FacetOptions(edges, Unit(definition.unit))
        by = definition.by
        self._facet_names = [by] if by and by != BY_EPOCH else []
        self._metric_name = _resolve_metric_name(definition, dev)
        if by and by in FACETS and FACETS[by].load()(self._facet_options).reads_prediction:
            raise UsageError(
                f"cannot group by '{by}': its groups differ between runs. "
                f"Use `mrc analyze RUN --by {by}`."
            )
        # Scoring abstentions validates `by` and `buckets` before any training.
        abstentions = (record | {"prediction": {"text": None}} for record in dev.records)
        self._score_predictions(definition.dev, abstentions)

    def run_seeds(self, result: ConfigurationResult) -> None:
        configuration, dev = result.configuration, self._dev
        model = str(configuration.row.model)
        if MODELS[model].settings is None:
            result.outcomes.append(self._score_predictions(model, predict_dev_set(model, dev)))
            return
        for index, seed in enumerate(self._definition.seeds):
            initial_run = self._get_initial_run(configuration, index)
            run = self._store.obtain_run(configuration, seed, dev, initial_run)
            if self._definition.by == BY_EPOCH and not dev.is_dev_set_of(run):
                log.warning(
                    "the curve of %s is on an earlier dev set, %s", run.path, run.manifest.dev
                )
            outcomes = self._score_predictions(str(run.path), obtain_predictions(run, dev))
            result.finished_runs.append(run)
            result.outcomes.append(outcomes)

    def _get_initial_run(self, configuration: Configuration, seed_index: int) -> runs.Run | None:
        if (name := configuration.row.start_from) is None:
            return None
        finished_runs = find_result(self._results, name, configuration).finished_runs
        if seed_index >= len(finished_runs):
            raise MrcError(f"start_from='{name}' has no finished run")
        return finished_runs[seed_index]

    def _score_predictions(self, source: str, records: Iterable[Record]) -> list[QuestionOutcome]:
        analysis = analyse_predictions(
            {source: records}, self._facet_names, self._facet_options, metric=self._metric_name
        )
        return analysis.outcomes[source]


def find_result(
    results: list[ConfigurationResult], row_name: str, configuration: Configuration
) -> ConfigurationResult:
    """Return the result of the row `row_name` at the grid point of `configuration`."""
    return next(
        result
        for result in results
        if result.configuration.row.name == row_name
        and result.configuration.grid_point == configuration.grid_point
    )


def _resolve_metric_name(definition: Definition, dev: DevSet) -> str:
    if definition.metric:
        return get_metric(definition.metric).name
    names = sorted({choose_metric(record).name for record in dev.records})
    if len(names) > 1:
        raise UsageError(
            f"dev={definition.dev} has questions for several metrics: {', '.join(names)}. "
            "Choose one with `metric` or --metric."
        )
    return names[0]
