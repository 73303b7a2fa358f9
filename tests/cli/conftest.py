from importlib import import_module
from pathlib import Path

import pytest

OWN = Path(__file__).parent / "own"


@pytest.fixture
def researcher(monkeypatch):
    monkeypatch.syspath_prepend(OWN)
    module = import_module("researcher")
    module.FITTED.clear()
    module.SCORED.clear()
    return module


@pytest.fixture
def study(command, researcher):
    """Run a command that must succeed, or fail if told so, with the configs of `own/`. Returns what it printed."""

    def run(*words, fails=False):
        status, printed, complaints = command("--config-dir", OWN, "hydra/launcher=basic", *words)
        assert status == fails, printed + complaints
        return printed + complaints

    return run
