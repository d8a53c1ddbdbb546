"""Many studies in one run, each with a folder of its own, and one summary across them."""

import csv
import io
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forerun.api import jobs, output, workers
from forerun.api.result import COLUMNS, Result, as_pandas, framed, load_result
from forerun.api.run import Run, check_seed
from forerun.core.errors import InputError, suggest
from forerun.core.estimates import Verdict
from forerun.core.files import EARLIER, sha256
from forerun.core.progress import reporter
from forerun.report import portfolio as report
from forerun.report.summary import worst
from forerun.report.text import inert
from forerun.study.result import Provenance

if TYPE_CHECKING:
    import polars as pl

SUMMARY = "summary.csv"
SUMMARY_COLUMNS = {"study": str, **COLUMNS, "error": str}


@dataclass(repr=False)
class Portfolio:
    """Each study's result, or what stopped it, under the name of its folder."""

    job: str
    results: dict[str, Result] = field(default_factory=dict)  # without their charts
    errors: dict[str, str] = field(default_factory=dict)
    reused: list[str] = field(default_factory=list)  # finished by an earlier run

    @property
    def verdict(self) -> Verdict | None:
        return None if self.errors else worst([each.verdict for each in self.results.values()])

    def rows(self) -> list[tuple]:
        rows = [(name, *row, None) for name, each in self.results.items() for row in each.rows()]
        return rows + [(name, *[None] * len(COLUMNS), why) for name, why in self.errors.items()]

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row for each study, candidate and cost."""
        import polars as pl

        return pl.DataFrame(self.rows(), schema=SUMMARY_COLUMNS, orient="row")

    def to_pandas(self) -> Any:
        return as_pandas(self.to_frame())

    def to_html(self) -> str:
        return report.render(self.job, self.results, self.errors)

    def __repr__(self) -> str:
        return f"<Portfolio: {report.sentence(self.job, self.results, self.errors)}>"

    def _repr_html_(self) -> str:
        return framed(self.to_html())


def evaluate_many(
    studies: Iterable[str | Path],
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    redo: bool = False,
    **options: Any,
) -> Portfolio:
    """Run `evaluate`, with its `options`, on each study.

    They run in `workers` local processes, by default one for each core, or on the Dask cluster
    at `scheduler`. A study whose result in `out` has the same inputs is skipped, unless `redo`.
    """
    return _run_many("evaluate", studies, Path(out).expanduser(), workers, scheduler, redo, options)


def learn_many(
    studies: Iterable[str | Path],
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    redo: bool = False,
    **options: Any,
) -> Portfolio:
    """Run `learn`, with its `options`, on each study, as `evaluate_many` does."""
    return _run_many("learn", studies, Path(out).expanduser(), workers, scheduler, redo, options)


def folder_names(studies: Iterable[str | Path]) -> dict[str, Path]:
    """For each study, the shortest end of its path that tells it from the others."""
    given = (Path(os.path.abspath(Path(each).expanduser())) for each in studies)
    paths = list(dict.fromkeys(each / "study.toml" if each.is_dir() else each for each in given))
    parts = [
        (each.parent if each.name == "study.toml" else each.with_suffix("")).parts[1:] or ("study",)
        for each in paths
    ]
    ours = [SUMMARY, output.REPORT, output.RESULT, EARLIER, *output.DELIVERABLES["learn"]]
    depths = [1] * len(paths)
    for _ in range(max(map(len, parts), default=1)):
        names = ["-".join(part[-depth:]) for part, depth in zip(parts, depths, strict=True)]
        uses = Counter(name.casefold() for name in (*names, *ours))  # as macOS and Windows compare
        depths = [
            depth + (uses[name.casefold()] > 1) for name, depth in zip(names, depths, strict=True)
        ]
    unique, taken = {}, set(ours)
    for name, path in zip(names, paths, strict=True):
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        unique[name] = path
    return unique


@dataclass(frozen=True)
class _Task:
    job: str
    study: Path
    out: Path
    options: Mapping[str, Any]
    earlier: Provenance | None


def _run_many(
    job: str,
    studies: Iterable[str | Path],
    out: Path,
    processes: int | None,
    scheduler: str | None,
    redo: bool,
    options: dict[str, Any],
) -> Portfolio:
    paths = folder_names([studies] if isinstance(studies, str | Path) else studies)
    _check(job, paths, processes, options)
    output.check_writable(out)
    if options.get("weather"):
        options["weather"] = Path(options["weather"]).expanduser().absolute()
    # A Python object has no hash, so nothing shows that it is the one an earlier run had.
    redo = redo or any(options.get(name) is not None for name in ("regressor", "policies"))
    done = {} if redo else {name: it for name in paths if (it := _finished(job, out / name))}
    tasks = {
        name: _Task(job, path, (out / name).absolute(), options, _inputs(done.get(name)))
        for name, path in paths.items()
    }
    if scheduler:
        finished = workers.on_cluster(_work, tasks, scheduler)
    else:
        finished = workers.locally(_work, tasks, processes)
    errors, reused, progress = {}, set(), reporter("Studies")
    progress(0, len(tasks))
    with closing(finished):
        for count, (name, value) in enumerate(finished, 1):
            if value is None:
                reused.add(name)
            elif isinstance(value, workers.Lost):
                errors[name] = f"{paths[name]}: {value.cause}"
            elif isinstance(value, str):
                errors[name] = value
            else:
                try:
                    output.publish_run(value, out / name, job)
                    done[name] = _light(load_result(out / name))
                except InputError as error:
                    errors[name] = str(error)
            progress(count, len(tasks))
    portfolio = Portfolio(
        job,
        {name: done[name] for name in paths if name not in errors},
        {name: errors[name] for name in paths if name in errors},
        [name for name in paths if name in reused],
    )
    _write_summary(portfolio, out)
    return portfolio


def _check(job: str, paths: Mapping, processes: int | None, options: Mapping[str, Any]) -> None:
    if not paths:
        raise InputError("studies: give at least one study file.")
    if processes is not None and processes < 1:
        raise InputError(f"workers: give 1 or more, not {processes}.")
    check_seed(options.get("seed", 0))
    known = [
        name for name in signature(getattr(jobs, job)).parameters if name not in ("study", "log")
    ]
    for name in options.keys() - set(known):
        raise InputError(f"{name!r} is not an option for many studies. {suggest(name, known)}")


def _work(task: _Task) -> output.Files | str | None:
    """In a worker: the files to write, what went wrong, or None if the earlier result stands."""
    try:
        run = Run.start(task.job, task.study, **task.options)
        if run.provenance == task.earlier:
            return None
        output.check_apart(task.out, task.job, run.study.inputs)
        return {"evaluate": jobs.run_evaluate, "learn": jobs.run_learn}[task.job](run).files()
    except InputError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        return f"{task.study}: {error!r}. Run this study alone to see where."


def _finished(job: str, folder: Path) -> Result | None:
    """The folder's result, if it is of this job and all that it wrote is still there."""
    try:
        result = load_result(folder)
        outputs = result.provenance.outputs if result.provenance else {}
        whole = all(sha256(folder / name) == digest for name, digest in outputs.items())
    except (InputError, OSError):
        return None
    whole = whole and output.is_ours(folder / output.REPORT)
    return _light(result) if whole and result.job == job else None


def _inputs(result: Result | None) -> Provenance | None:
    if result is None or result.provenance is None:
        return None
    return result.provenance.model_copy(update={"outputs": {}})


def _light(result: Result) -> Result:
    return result.model_copy(update={"charts": [], "timeline": None})


def _write_summary(portfolio: Portfolio, out: Path) -> None:
    text = io.StringIO()
    rows = [[inert(it) if isinstance(it, str) else it for it in row] for row in portfolio.rows()]
    csv.writer(text).writerows([SUMMARY_COLUMNS, *rows])
    table = text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8

    def disposable(old: Path) -> bool:
        if old.name == SUMMARY and old.is_file():
            return old.read_bytes().startswith(table.splitlines()[0])
        return output.is_ours(old)

    # The result of a single study in this folder must not pass for the portfolio's.
    retire = [output.RESULT] * output.is_ours(out / output.RESULT) + output.stale(
        out, portfolio.job
    )
    files = {SUMMARY: table, output.REPORT: portfolio.to_html().encode()}
    output.publish(files, out, retire, lambda old: old.name != output.RESULT and disposable(old))
