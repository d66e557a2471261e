"""The training loop."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from statistics import fmean
from time import monotonic
from typing import NoReturn

from tqdm import tqdm

from mrc_cli import runs
from mrc_cli.decoding.spans import NonFiniteScoresError
from mrc_cli.files import WriteError
from mrc_cli.inference.prefetch import prefetch_items
from mrc_cli.models.weights import read_metadata, save_weights
from mrc_cli.records import Record
from mrc_cli.training import checkpoints
from mrc_cli.training.checkpoint_selection import get_max_score, should_replace_checkpoint
from mrc_cli.training.plan import TrainingPlan
from mrc_cli.training.tensorboard import TensorBoardWriter
from mrc_cli.training.train_step import DivergenceError
from mrc_cli.training.validation import ValidationResult, shuffle_indexes, validate_network

_SAVE_INTERVAL_SECONDS = 180
_LOG_INTERVAL_SECONDS = 60  # when stderr is not a terminal, so there is no progress bar

log = logging.getLogger(__name__)


class Trainer:
    """Runs the main process's training steps, validations and checkpoint saves."""

    def __init__(self, run: runs.Run, plan: TrainingPlan) -> None:
        self._run, self._plan, self._state = run, plan, plan.state
        self._last_save_time = self._last_log_time = monotonic()
        self._tensorboard = TensorBoardWriter(run, plan.state.step)
        # The next step's windows are built while this thread waits for the device.
        batches = map(plan.sampler.__getitem__, count(plan.state.step))
        self._batches = prefetch_items(batches, lambda: 1, lambda _: None)

    def train(self) -> None:
        """Train to the last step. On SIGINT or SIGTERM, save and raise `KeyboardInterrupt`."""
        plan, path = self._plan, self._run.path
        plan.process_group.broadcast_weights(plan.train_step.network)
        try:
            with (
                closing(self._tensorboard),
                closing(self._batches),
                _defer_interrupt() as interrupt,
            ):
                self._run_steps(interrupt)
        except (DivergenceError, NonFiniteScoresError) as error:
            has_weights = (path / runs.WEIGHTS_FILE).is_file()
            detail = f"; {path} keeps its best checkpoint" if has_weights else ""
            raise DivergenceError(f"{error}{detail}. Try a lower --set learning_rate.") from None
        except WriteError as error:
            raise WriteError(
                f"{error}. Free disk space, then: mrc train --resume {path}"
            ) from error
        plan.process_group.broadcast_object(None)
        if interrupt.is_set():
            log.info("checkpoint saved. To continue: mrc train --resume %s", path)
            raise KeyboardInterrupt

    def _run_steps(self, interrupt: threading.Event) -> None:
        """Run steps until the end or an interrupt. The last completed step is always saved."""
        plan, state = self._plan, self._state
        if plan.train_step.is_warm_start and plan.settings.keep == "best" and not state.log:
            self._run_validation()  # so that fine-tuning never ends measurably below its start
        with tqdm(desc="train", unit="step", initial=state.step, leave=False, disable=None) as bar:
            while state.step < plan.schedule.last_step:
                self._run_step()
                self._report_progress(bar)
                if should_validate := plan.schedule.should_validate(state.step):
                    self._run_validation()
                is_save_due = monotonic() - self._last_save_time > _SAVE_INTERVAL_SECONDS
                if should_validate or is_save_due or interrupt.is_set():
                    self._save_checkpoint()
                    if interrupt.is_set():
                        return

    def _run_step(self) -> None:
        plan, state = self._plan, self._state
        start_time = monotonic()
        plan.update_schedule()
        batch, rate = next(self._batches), plan.schedule.compute_rate(state.step)
        plan.process_group.broadcast_object((state.step, rate))
        state.losses.append(plan.train_step.step(batch, state.step, rate))
        state.step += 1
        self._tensorboard.write_scalars(state.step, {"loss": state.losses[-1], "rate": rate})
        token_count = sum(window.token_count for window in batch)
        plan.costs.record_step(monotonic() - start_time, token_count)

    def _report_progress(self, bar: "tqdm[NoReturn]") -> None:
        step, last_step = self._state.step, self._plan.schedule.last_step
        loss = f"{fmean(self._state.losses[-20:]):.2f}"
        if not bar.disable:
            bar.total = last_step
            bar.set_postfix(loss=loss, refresh=False)
            bar.update()
        elif monotonic() - self._last_log_time > _LOG_INTERVAL_SECONDS:
            log.info("step %s of %s, loss %s", step, last_step, loss)
            self._last_log_time = monotonic()

    def _run_validation(self) -> None:
        plan, state, learner = self._plan, self._state, self._plan.train_step
        dev_indexes = shuffle_indexes(len(plan.splits.dev), plan.settings.seed)
        dev = [plan.splits.dev[index] for index in dev_indexes[: state.dev_sample]]
        held_out = plan.splits.held_out[: state.held_out_sample]
        start_time = monotonic()
        result = validate_network(learner.network, plan.featuriser, learner.bf16, held_out, dev)
        plan.costs.question_seconds = (monotonic() - start_time) / (len(held_out) + len(dev))

        is_selected = self._select_checkpoint(result, len(held_out))
        entry = {
            "step": state.step,
            "epoch": round(state.step / plan.sampler.steps_per_epoch, 2),
            "minutes": round(plan.budget.elapsed / 60, 2),
            "step_seconds": plan.costs.compute_median_step_seconds(),
            "loss": round(fmean(state.losses), 4) if state.losses else None,
            "threshold": round(result.threshold, 4),
            "held_out": result.held_out,
            "dev": result.dev,
        }
        state.log.append(entry)
        for split, scores in (("held_out", result.held_out), ("dev", result.dev)):
            scalars = {f"{split}/{name}": score for name, score in scores.items()}
            self._tensorboard.write_scalars(state.step, scalars)
        state.losses.clear()
        log.info(
            "step %s (epoch %s): held out %s%s; dev %s",
            *(state.step, entry["epoch"], _format_score(result.held_out)),
            *(", selected" if is_selected else "", _format_score(result.dev)),
        )

    def _select_checkpoint(self, result: ValidationResult, question_count: int) -> bool:
        """Save the weights for prediction if they are selected, and return whether they are."""
        path, score = self._run.path / runs.WEIGHTS_FILE, result.headline
        previous = read_metadata(path)
        keep_best = self._plan.settings.keep == "best"
        if (
            previous
            and keep_best
            and not should_replace_checkpoint(previous, score, question_count)
        ):
            return False
        max_score = max(score, get_max_score(previous)) if previous else score
        metadata = result.to_metadata() | {"step": self._state.step, "max_headline": max_score}
        save_weights(self._plan.train_step.network, path, metadata)
        self._run.manifest.threshold = result.threshold
        self._run.manifest.calibration = result.calibration
        return True

    def _save_checkpoint(self) -> None:
        run, state, learner = self._run, self._state, self._plan.train_step
        state.seconds = self._plan.budget.elapsed
        run.manifest.settings = state.sync_settings()
        path = run.path / runs.CHECKPOINT_FILE
        checkpoints.save_checkpoint(learner.network, learner.optimiser, state, path)
        run.write_jsonl(runs.LOG_FILE, state.log)
        run.save_manifest()
        self._last_save_time = monotonic()


def run_worker(plan: TrainingPlan) -> NoReturn:
    """Run the steps that the main process broadcasts, then exit.

    A signal is deferred so that the main process can save. That process also reports divergence.
    """
    plan.process_group.broadcast_weights(plan.train_step.network)
    with _defer_interrupt(), suppress(DivergenceError):
        while message := plan.process_group.broadcast_object():
            step, rate = message
            plan.train_step.step(plan.sampler[step], step, rate)
    raise SystemExit(0)


def _format_score(scores: Record) -> str:
    name = "f1" if "f1" in scores else "rouge_l"
    return f"{name.upper()} {scores[name]:.1f} on {scores['count']}"


@contextmanager
def _defer_interrupt() -> Iterator[threading.Event]:
    """Set the yielded event on the first SIGINT or SIGTERM. A second signal is not deferred."""
    interrupt = threading.Event()
    is_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
    previous_handlers = {number: signal.getsignal(number) for number in signals}

    def restore_handlers() -> None:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)

    def handle_signal(*_: object) -> None:
        interrupt.set()
        restore_handlers()

    for number in signals:
        signal.signal(number, handle_signal)
    try:
        yield interrupt
    finally:
        restore_handlers()
