"""The `forerun` command."""

import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

from forerun import __version__
from forerun.cli import cache, inspect, jobs, testbed, trials
from forerun.cli.finish import Gated
from forerun.core import files
from forerun.core.errors import InputError
from forerun.report.text import visible

UNEXPECTED, INTERRUPTED = 4, 130

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    jobs.demo,
    inspect.init,
    inspect.check,
    jobs.evaluate,
    jobs.backtest,
    trials.trial,
    trials.verify,
    jobs.imitate,
    jobs.learn,
    jobs.export,
    jobs.reproduce,
):
    app.command()(command)
app.add_typer(testbed.app, name="testbed")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"forerun {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    no_cache: Annotated[
        bool,
        typer.Option(
            "--no-cache", envvar="FORERUN_NO_CACHE", help="Keep no compiled code on disk."
        ),
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Judge and learn HVAC controllers from the trend log that a building already has."""
    if not no_cache:
        cache.enable()


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit code."""
    files.written.clear()
    try:
        app(arguments, prog_name="forerun")
    except Gated as verdict:
        return int(verdict.args[0])
    except KeyboardInterrupt:
        return _interrupted()
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            return _interrupted()
        if isinstance(stop.__context__, BrokenPipeError):
            return UNEXPECTED
        return int(stop.code or 0) if stop.code in (None, 0, 2) else _failed(stop)
    except InputError as error:
        return _refuse(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _refuse(f"{place}{error.strerror or error}.")
    except MemoryError:
        return _refuse("out of memory. Use a longer step, a shorter log or fewer candidates.")
    except BaseException as error:  # a panic in Polars is no Exception
        return _failed(error)
    return 0


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Searching JAX's and SciPy's modules for cycles, as they load and at exit, takes 0.4 s.
    gc.set_threshold(50_000)
    code = run()
    gc.freeze()
    if code == INTERRUPTED:  # an orderly exit would wait for whatever JAX is still computing
        os._exit(code)
    sys.exit(code)


def _refuse(message: str) -> int:
    print(f"error: {visible(message)}", file=sys.stderr)
    return 2


def _failed(error: BaseException) -> int:
    if os.environ.get("FORERUN_TRACEBACK"):
        traceback.print_exception(error)
    cause = f"{type(error).__name__}: {error}".splitlines()[0][:300]
    _refuse(
        f"forerun failed unexpectedly ({cause}). This is a fault in forerun, and no verdict. "
        f"{_state_of_results()} To report it, run again with FORERUN_TRACEBACK=1."
    )
    return UNEXPECTED


def _interrupted() -> int:
    print(visible(f"Interrupted. {_state_of_results()}"), file=sys.stderr)
    return INTERRUPTED


def _state_of_results() -> str:
    paths = list(dict.fromkeys(map(str, files.written)))
    if not paths:
        return "Earlier results are as they were."
    more = f" and {len(paths) - 3:,} more" if len(paths) > 3 else ""
    return f"This run had already written {', '.join(paths[:3])}{more}. All else is as it was."
