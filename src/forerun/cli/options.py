"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

GATE, MANY = "Pipelines", "Several studies"

Study = Annotated[
    Path, Argument(metavar="STUDY", help="A study file, or the folder of a study.toml.")
]
Studies = Annotated[
    list[Path],
    Argument(metavar="STUDY", help="Study files, or folders that each hold a study.toml."),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Seed = Annotated[int, Option(metavar="S", help="The same seed gives the same result.")]
Workers = Annotated[
    int | None,
    Option(metavar="N", help="Local processes. By default, one a core.", rich_help_panel=MANY),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on this Dask scheduler's cluster.", rich_help_panel=MANY),
]
Redo = Annotated[
    bool,
    Option("--redo", help="Also run studies whose inputs have not changed.", rich_help_panel=MANY),
]
