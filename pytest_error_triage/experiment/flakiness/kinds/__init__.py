"""One module for each kind of flakiness. Each holds one subclass of `Experiment`."""

from __future__ import annotations

import inspect
import pkgutil
from importlib import import_module

from pytest_error_triage.experiment.flakiness.experiment import Experiment
from pytest_error_triage.experiment.flakiness.trials import Trials


def experiments(trials: Trials) -> list[Experiment]:
    modules = [import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]
    return [
        member(trials)
        for module in modules
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, Experiment) and member.__module__ == module.__name__
    ]
