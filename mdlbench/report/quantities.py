"""What a table or a plot can show: any measure, or a time."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mdlbench.bench import store
from mdlbench.bench.configs import built_in
from mdlbench.bench.measuring import ALWAYS_MEASURED

USUAL = "test_nll"
_OTHERS = {
    "fit_seconds": "seconds a fit, without compiling",
    "seconds_with_compiling": "seconds a fit, with compiling",
    "lone_fit_seconds": "seconds of a lone fit",
    "validation_nll": "validation error (nats a row)",
}


class Quantity(NamedTuple):
    name: str
    title: str
    sign: int = 1  # that makes it a loss

    @classmethod
    def of(cls, name: str, config: Mapping[str, Any]) -> "Quantity":
        return cls(name, str(config.get("display_name") or name), -1 if config.get("higher_is_better") else 1)

    @property
    def better(self) -> str:
        return "lower" if self.sign > 0 else "higher"


def known_quantities(out: Path) -> dict[str, Quantity]:
    configs = {name: built_in("measure", name) for name in ALWAYS_MEASURED}
    configs |= {name: {"display_name": title} for name, title in _OTHERS.items()}
    configs |= {name: notes["config"] for name, notes in store.added_measures(out).items()}
    return {name: Quantity.of(name, config) for name, config in configs.items()}
