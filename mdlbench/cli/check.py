"""Run the contract on one or more models."""

import warnings

from mdlbench.bench.configs import resolved
from mdlbench.bench.contract import check_model
from mdlbench.bench.models import model_maker
from mdlbench.bench.schedule import compose_points
from mdlbench.cli.command import Command


def run(command: Command) -> int:
    passed = True
    for config in list(map(resolved, compose_points([command.sweep]))):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            checks = check_model(model_maker(config["model"]))
        print(config["model_name"])
        for check in checks:
            print(f"  {'pass' if check.passed else 'FAIL'}  {check.name}: {check.detail}")
            passed &= check.passed
    return 0 if passed else 1
