"""Optional TensorBoard logging."""

from mrc_cli import runs
from mrc_cli.records import Record


class TensorBoardWriter:
    """Writes scalars if the run was started with --tensorboard; otherwise does nothing."""

    def __init__(self, run: runs.Run, step: int) -> None:
        self._tracker = None
        if run.manifest.tensorboard:
            from accelerate.tracking import TensorBoardTracker

            # On resume, `purge_step` discards the events written after the last checkpoint.
            self._tracker = TensorBoardTracker(
                runs.TENSORBOARD_DIRECTORY, run.path, purge_step=step + 1
            )
            self._tracker.start()

    def write_scalars(self, step: int, values: Record) -> None:
        if self._tracker:
            scalars = {name: value for name, value in values.items() if isinstance(value, float)}
            self._tracker.log(scalars, step=step)

    def close(self) -> None:
        if self._tracker:
            self._tracker.finish()
