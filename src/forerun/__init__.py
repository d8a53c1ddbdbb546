"""Judge and learn HVAC controllers from the trend log that a building already has."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from forerun.core.version import __version__ as __version__

if TYPE_CHECKING:
    from forerun.api.examples import demo, reproduce
    from forerun.api.inspect import check, init
    from forerun.api.jobs import backtest, evaluate, imitate, learn
    from forerun.api.portfolio import Portfolio, evaluate_many, learn_many
    from forerun.api.result import Result, load_result
    from forerun.api.testbed import testbed_log, testbed_truth
    from forerun.api.trials import trial, verify
    from forerun.core.errors import InputError
    from forerun.policies.stored.controller import load_controller

__all__ = [
    "InputError",
    "Portfolio",
    "Result",
    "backtest",
    "check",
    "demo",
    "evaluate",
    "evaluate_many",
    "imitate",
    "init",
    "learn",
    "learn_many",
    "load_controller",
    "load_result",
    "reproduce",
    "testbed_log",
    "testbed_truth",
    "trial",
    "verify",
]

# Each name is imported on first use, so that `import forerun` costs nothing.
_HOMES = {
    "api.examples": ("demo", "reproduce"),
    "api.inspect": ("check", "init"),
    "api.jobs": ("backtest", "evaluate", "imitate", "learn"),
    "api.portfolio": ("Portfolio", "evaluate_many", "learn_many"),
    "api.result": ("Result", "load_result"),
    "api.testbed": ("testbed_log", "testbed_truth"),
    "api.trials": ("trial", "verify"),
    "core.errors": ("InputError",),
    "policies.stored.controller": ("load_controller",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"forerun.{module}"), name)
    raise AttributeError(f"module 'forerun' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
