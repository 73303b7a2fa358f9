"""Running work as a Hydra job, with its folder, its `.hydra/` and its log."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import run_job
from hydra.types import HydraContext
from omegaconf import DictConfig, read_write

from mdlbench.bench import configs
from mdlbench.bench.hydra_internals import Callbacks

Result = TypeVar("Result")
job_log = logging.getLogger("job")


def hydra_context(config: DictConfig) -> HydraContext:
    return HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))


def set_folder(config: DictConfig, folder: Path) -> None:
    with read_write(config.hydra):
        config.hydra.run.dir = config.hydra.sweep.dir = str(folder).replace("${", r"\${")


@contextmanager
def passing_root_logger() -> Iterator[None]:
    """Undo what is done to the root logger, which Hydra leaves printing all that any library has to say."""
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    try:
        yield
    finally:
        root.handlers = handlers
        root.setLevel(level)


@contextmanager
def _logging_to_file(hydra: DictConfig) -> Iterator[None]:
    """Write the job's log file, in place of Hydra's default logging.

    That would close the handlers of a program that calls us, and print over the progress bar.
    """
    root, ours = logging.getLogger(), logging.getLogger("mdlbench")
    with closing(logging.FileHandler(hydra.job_logging.handlers.file.filename, encoding="utf-8")) as file:
        file.setFormatter(logging.Formatter(hydra.job_logging.formatters.simple.format))
        root.setLevel(hydra.job_logging.root.level)
        root.addHandler(file)
        ours.setLevel(logging.DEBUG)
        if not ours.propagate:
            ours.addHandler(file)
        try:
            yield
        finally:
            root.removeHandler(file)
            ours.removeHandler(file)


class Origin(NamedTuple):
    """All that any process needs to compose a job's config again."""

    config_dir: Path | None
    primary: str
    cwd: Path
    point: configs.Point
    folder: Path = Path()
    number: int | None = None  # in a sweep

    @classmethod
    def here(cls, point: configs.Point) -> Self:
        return cls(*configs.searched(), Path.cwd(), point)

    def allow_imports(self) -> None:
        """Let a config's `_target_` name a module in the user's config folder, or in the working directory."""
        for folder in (self.config_dir, self.cwd):
            if folder and str(folder) not in sys.path:
                sys.path.append(str(folder))

    def run(self, work: Callable[[], Result]) -> Result:
        """Do the work as a Hydra job of this config."""
        self.allow_imports()
        with configs.searching(self.config_dir, self.primary), passing_root_logger():
            config = configs.compose(self.point)
            set_folder(config, self.folder)
            hydra = config.hydra
            subdir_key = None
            if self.number is not None:
                hydra.job.num = hydra.job.id = self.number
                subdir_key = "hydra.sweep.subdir"
            default_logging = hydra.runtime.choices["hydra/job_logging"] == "default" and not hydra.verbose

            def task(_: DictConfig) -> Result:
                with _logging_to_file(hydra) if default_logging else nullcontext():
                    job_log.info("Running %s", " ".join(hydra.overrides.task) or "the defaults")
                    return work()

            context = hydra_context(config)
            result = run_job(
                task, config, "hydra.sweep.dir", subdir_key, context, configure_logging=not default_logging
            )
            return result.return_value
