"""All that we take from Hydra's private package, which any release of Hydra may change.

Its public interface has no way to do these:

- `Hydra` starts with two folders of configs, ours and a user's. It also answers `--help`, `--cfg`, `--info` and
  `--shell-completion`.
- `get_args_parser` gives Hydra's flags, to which the command line adds ours.
- `Callbacks` is part of the context that Hydra's `run_job` and its launchers require.
"""

# ruff: noqa: TID251
from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser

__all__ = ["Callbacks", "Hydra", "get_args_parser"]
