"""`python -m mdlbench`: read the command line, and hand over to the task."""

import argparse
import logging
import os
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path

from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mdlbench import __version__, progress
from mdlbench.bench import configs
from mdlbench.bench.hydra_internals import Hydra, get_args_parser
from mdlbench.bench.job_folder import Origin, passing_root_logger
from mdlbench.bench.unread_keys import check_unread_keys
from mdlbench.cli import interrupts
from mdlbench.cli.command import TASKS, Command
from mdlbench.errors import InputError, check_choice
from mdlbench.limits import check_unpacked_size


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "mdlbench", parents=[get_args_parser()], add_help=False, conflict_handler="resolve"
    )
    parser.add_argument("--version", action="version", version=__version__, help="Show the version and exit")
    parser.add_argument("--config-path", "-cp", help="Not used: give --config-dir")
    parser.add_argument("--experimental-rerun", help="Not used: the same command resumes a run")
    parser.add_argument("--debug", action="store_true", help="Show tracebacks")
    return parser


def _print_help(hydra: Hydra, parser: argparse.ArgumentParser) -> None:
    config = configs.compose({}, "config")
    # Hydra's own `get_help` would first list all config groups, which takes longer than all the rest.
    print(config.hydra.help.template.replace("$FLAGS_HELP", hydra.format_args_help(parser)))
    choices = {"task": TASKS} | {group: configs.choices(group) for group in (*configs.GROUPS, "measure")}
    for group, names in choices.items():
        print("\nmeasures=[…]" if group == "measure" else f"\n{group}=")
        print("\n".join(f"  {name:<14} {textwrap.shorten(about, 100)}" for name, about in names.items()))


def _show(hydra: Hydra, arguments: argparse.Namespace, point: configs.Point) -> None:
    """Answer --info or --cfg."""
    config = configs.compose(point)
    _, primary = configs.searched()
    overrides = configs.spelled(point)
    if arguments.info:
        with passing_root_logger():
            hydra.show_info(arguments.info, primary, overrides)
    elif arguments.cfg == "job" and not arguments.package:
        print(OmegaConf.to_yaml(configs.resolved(config)))
    else:
        hydra.show_cfg(primary, overrides, arguments.cfg, arguments.package, arguments.resolve)


def _prepare_process(debug: bool) -> None:
    """Set up logging, imports, and the environment that workers inherit."""
    compiled = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mdlbench" / "jax"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(compiled))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
    # XLA takes its own tuning flags for missing CPU features, and logs a page of errors at each cache hit.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "0" if debug else "3")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # so that workers can share a GPU
    console = logging.StreamHandler()
    log = logging.getLogger("mdlbench")
    log.handlers = [console]
    log.propagate = False
    log.setLevel(logging.DEBUG)
    console.setLevel(logging.DEBUG if debug else logging.INFO)
    Origin.here({}).allow_imports()


def _check_file(path: object, whole: bool) -> None:
    """Refuse an oversized file before the seconds that a task takes to import."""
    if (file := Path(str(path)).expanduser()).is_file():
        try:
            import_module("mdlbench.datasets.files.formats").check_file(file, whole)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Each warning once, on one line, without its place in the code."""
    show = cache(lambda text: print(f"Warning: {text}", file=sys.stderr))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *details: show(str(message))  # type: ignore[assignment,misc]
        yield


def _command(arguments: argparse.Namespace, sweep: configs.Sweep) -> Command:
    """Check the keys, as far as that needs no slow import, and return the command."""
    swept_keys = [key for key, values in sweep.items() if len(values) > 1]
    for key in swept_keys:
        if key in ("task", "experiment", "out") or key.lstrip("+").startswith("hydra"):
            raise InputError(f"{key} takes one value.")
    point = {key: values[0] for key, values in sweep.items() if not configs.is_argument(key)}
    if point.get("task") == "report":  # which picks among stored names, whose files may be elsewhere
        point = {key: value for key, value in point.items() if key not in configs.READ_BY_US}
    config = configs.compose(point)
    check_choice("task", config.task, TASKS)
    chosen = config.hydra.runtime.choices
    # A user's own group of configs may be called "method".
    if config.task != "inference" and (
        chosen.get("posterior") or configs.built_in("method", str(chosen.get("method")))
    ):
        raise InputError(f"posterior and method go with task=inference, and not with task={config.task}.")
    check_unread_keys(config)
    if not configs.is_search(config):
        configs.parse_sweep(arguments.overrides)  # only to refuse intervals, which need a search
    if point.get("dataset") == "file" and len(paths := sweep.get("dataset.path", [])) == 1:
        may_stream = config.task in ("apply", "impute") or (config.task == "fit" and config.stream is not False)
        _check_file(configs.parse(f"dataset.path={paths[0]}").value(), not may_stream)
    if config.model_file is not None:
        check_unpacked_size(str(config.model_file))
    multirun = arguments.multirun or swept_keys or config.sweeps or config.parts or configs.is_search(config)
    # In a sweep, an argument may be meant for some of the models only.
    is_lone = not (multirun or config.studies or config.hydra.sweeper.get("params") or config.task == "report")
    if is_lone and any(map(configs.is_argument, sweep)):
        configs.keys_to_add({key: values[0] for key, values in sweep.items()})
    return Command(arguments.overrides, sweep, bool(multirun), config)


def _run(hydra: Hydra, parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    if arguments.config_path or arguments.experimental_rerun:
        raise InputError("Give your configs with --config-dir and --config-name. The same command resumes a run.")
    if (arguments.resolve or arguments.package) and not (arguments.cfg or arguments.help):
        raise InputError("--resolve and --package go with --cfg, as in --cfg job --resolve -p model.")
    if arguments.help:
        _print_help(hydra, parser)
    elif arguments.hydra_help:
        hydra.hydra_help(None, parser, arguments)
    elif arguments.shell_completion:
        sys.argv[0] = "mdlbench"  # Hydra completes an installed command, but not python -m
        os.environ["COMP_LINE"] = os.environ.get("COMP_LINE", "").replace(" -m mdlbench", " mdlbench", 1)
        hydra.shell_completion(configs.searched()[1], arguments.overrides)
    elif arguments.cfg or arguments.info:
        sweep = configs.parse_sweep(arguments.overrides, intervals=True)
        _show(hydra, arguments, {key: values[0] for key, values in sweep.items()})
    else:
        command = _command(arguments, configs.parse_sweep(arguments.overrides, intervals=True))
        _prepare_process(arguments.debug)
        task = import_module(f"mdlbench.cli.{command.config.task}")
        with progress.shown_by_command():
            return task.run(command)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    try:
        folder = arguments.config_dir and Path(arguments.config_dir)
        with configs.searching(folder, arguments.config_name or "config") as hydra, _plain_warnings():
            return _run(hydra, parser, arguments)
    except (InputError, OSError, MemoryError, HydraException, OmegaConfBaseException) as error:
        if arguments.debug:
            raise
        print(f"Error: {error}" if str(error) else "Error: out of memory.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(interrupts.MESSAGE, file=sys.stderr)
        return interrupts.STATUS
