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

from omegaconf import OmegaConf

from mdlbench import __version__
from mdlbench.bench import configs
from mdlbench.cli.command import TASKS, Command
from mdlbench.errors import InputError, check_choice
from mdlbench.limits import check_unpacked_size

_EXAMPLES = """\
examples:
  python -m mdlbench dataset=toy model=softn
  python -m mdlbench dataset=iris model=hardn train_size=0.3 'layers=[3,1]' repeats=1000
  python -m mdlbench -m dataset=moons model=softn,gmm train_size=50,100,400
  python -m mdlbench experiment=figure5 dataset=iris
  python -m mdlbench task=fit dataset=file dataset.path=my.csv model=clustern out=fitted
  python -m mdlbench task=apply dataset=file dataset.path=new.csv model_file=fitted/model.npz

keys:
  train_size=0.3     a share or a count of the rows (default: the dataset's); all judges clusters instead
  tables=DIR         for experiment=clustering, a folder of CSV files with their classes in a column "label"
  layers=[9,3,1]     cells in each layer; a flat model takes the first (default: the dataset's)
  repeats=100        random splits; max_repeats=null lifts the limits of slow models and datasets
  seed=0             repeat r of a seed is the same split for every model
  out=DIR            where results go (default: under results/runs/); a rerun there resumes
  shards=1           jobs to split each setting's repeats across
  retry_failed=true  do failed fits again, which are otherwise stored results
  reference=NAME     the model that others are compared with
  model.KEY=VALUE    any argument of the model, such as model.blur=0.01; --cfg job shows them all
  dataset.KEY=VALUE  for a file: columns, label, weight, missing, skip and more; see docs/files.md
  unseen=missing     in task=apply, treat a category that the model has not seen as missing
  hydra/launcher=    joblib (default for sweeps), basic, submitit_local or submitit_slurm
"""
_REPLACED = {"hydra.run.dir": "out=DIR", "hydra.sweep.dir": "out=DIR", "model.family": "dataset.family"}


def _help() -> str:
    groups = {"task": TASKS, **{group: configs.choices(group) for group in configs.GROUPS}}
    listings = [
        f"{group}=\n" + "\n".join(f"  {name:<14} {textwrap.shorten(about, 100)}" for name, about in names.items())
        for group, names in groups.items()
    ]
    return "\n\n".join([_EXAMPLES.rstrip(), *listings])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m mdlbench",
        description="Fit minimum description length networks, and compare them with other mixture models.",
        add_help=False,
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="a list a,b,c sweeps the key")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep; implied by any list of values")
    parser.add_argument("-cd", "--config-dir", type=Path, help="a folder of your own models, datasets and code")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the resolved config, and run nothing")
    parser.add_argument("--debug", action="store_true", help="show tracebacks")
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    return parser


def _prepare_process(config_dir: Path | None, debug: bool) -> tuple[str, ...]:
    """Set what workers inherit, and return where they should look for a user's modules."""
    compiled = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mdlbench" / "jax"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(compiled))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
    # XLA takes its own tuning flags for missing CPU features, and logs a page of errors at each cache hit.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "0" if debug else "3")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # so that workers can share a GPU
    log = logging.getLogger("mdlbench")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.DEBUG if debug else logging.INFO)
    paths = tuple(str(folder.resolve()) for folder in (config_dir, Path()) if folder)
    sys.path.extend(path for path in paths if path not in sys.path)
    return paths


def _check_file(path: object) -> None:
    """Refuse an oversized file before the seconds that a task takes to import."""
    if (file := Path(str(path)).expanduser()).is_file():
        try:
            import_module("mdlbench.datasets.files.formats").check_file(file)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Each warning once, on one line, without its place in the code."""
    show = cache(lambda text: print(f"Warning: {text}", file=sys.stderr))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *details: show(str(message))  # type: ignore[assignment,misc]
        yield


def _run(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    if arguments.help:
        print(parser.format_help(), _help(), sep="\n")
        return 0
    sweep = configs.parse_sweep(arguments.overrides)
    for key, instead in _REPLACED.items():
        if key in sweep:
            raise InputError(f"{key} is not used here. Use {instead}.")
    launcher = {key: ",".join(sweep.pop(key)) for key in list(sweep) if key.lstrip("+").startswith("hydra")}
    for key in ("task", "experiment", "out"):
        if len(sweep.get(key, ())) > 1:
            raise InputError(f"{key} takes one value.")
    first = {key: values[0] for key, values in sweep.items()}
    if arguments.cfg:
        print(OmegaConf.to_yaml(configs.resolved(configs.compose(first))))
        return 0
    config = configs.compose({key: value for key, value in first.items() if not key.startswith(("model.", "dataset."))})
    check_choice("task", config.task, TASKS)
    if "dataset.path" in first and config.hydra.runtime.choices.dataset == "file" and len(sweep["dataset.path"]) == 1:
        _check_file(configs.compose({key: first[key] for key in ("dataset", "dataset.path")}).dataset.path)
    if config.model_file is not None:
        check_unpacked_size(str(config.model_file))
    paths = _prepare_process(arguments.config_dir, arguments.debug)
    command = Command(arguments.overrides, sweep, launcher, config, paths)
    return import_module(f"mdlbench.cli.{config.task}").run(command)


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    try:
        with configs.searching(arguments.config_dir), _plain_warnings():
            return _run(parser, arguments)
    except (InputError, OSError, MemoryError) as error:
        if arguments.debug:
            raise
        print(f"Error: {error}" if str(error) else "Error: out of memory.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes from the stored results.", file=sys.stderr)
        return 130
