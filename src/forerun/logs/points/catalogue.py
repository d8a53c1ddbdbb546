"""A study's files, the points that they hold, and which point a name means."""

import glob
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from forerun.core.errors import InputError, suggest
from forerun.logs import limits
from forerun.logs.formats.export import Source
from forerun.logs.formats.layout import lay_out
from forerun.logs.formats.opening import PARQUET, WORKBOOKS, open_sheet
from forerun.logs.formats.sources import sources
from forerun.logs.notes import Notes, listed
from forerun.logs.points.names import plain, without_unit
from forerun.logs.settings import LogSettings, PointSettings

TABLES = (".csv", ".tsv", *WORKBOOKS, *PARQUET)
# From the strictest way of matching a name to the loosest.
_SPELLINGS: tuple[Callable[[str], str], ...] = (str.strip, plain, lambda x: plain(without_unit(x)))


def find_files(patterns: Sequence[str], folder: Path, place: str) -> list[Path]:
    """Each pattern is a file, a folder of tables or a glob."""
    files: dict[Path, None] = {}
    for pattern in patterns:
        path = folder / Path(pattern).expanduser()
        if path.is_dir():
            found = [each for each in path.iterdir() if each.suffix.lower() in TABLES]
        elif path.exists():
            files[path] = None
            continue
        else:
            names = glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True)
            found = [folder / name for name in names]
        # Excel keeps a lock file, ~$name.xlsx, beside an open workbook.
        found = [each for each in found if each.is_file() and not each.name.startswith(("~$", "."))]
        if not found:
            nearby = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
            hint = suggest(path.name, nearby) if nearby else "Check the folder's name."
            raise InputError(f"{place}: no log was found at {path}. {hint}")
        files |= dict.fromkeys(sorted(found))
    if odd := [path for path in files if not path.is_file()]:
        raise InputError(f"{odd[0]}: a log is read more than once, so save it to a plain file.")
    size = sum(path.stat().st_size for path in files)
    if len(files) > limits.MAX_FILES or size > limits.MAX_BYTES:
        raise InputError(
            f"{place}: a log may have {limits.MAX_FILES:,} files and "
            f"{limits.MAX_BYTES / 1e9:g} GB, "
            f"not {len(files):,} and {size / 1e9:.1f} GB. Export fewer points or a shorter period."
        )
    return list(files)


@dataclass(frozen=True)
class Catalogue:
    sources: list[Source]
    files: list[Path]

    @classmethod
    def open(
        cls, settings: LogSettings, folder: Path, study: str, given: Any, notes: Notes
    ) -> Self:
        """`given` stands in for the study's own files: a frame, paths or an open catalogue."""
        if isinstance(given, cls):
            return given
        if isinstance(given, str | Path):
            given = [given]
        if isinstance(given, list | tuple) and all(isinstance(x, str | Path) for x in given):
            files = find_files([str(each) for each in given], Path(), "log")
        elif given is None:
            files = find_files(settings.path, folder, f"{study}: [log] path")
        else:
            files = []
        if not files and (given is None or isinstance(given, list | tuple)):
            raise InputError(f'{study}: no log is named. Under [log], add path = "export.csv".')
        several = len(files) > 1
        sheets = [open_sheet(each, settings, notes) for each in files or [given]]
        exports = [lay_out(sheet, settings, several, notes) for sheet in sheets]
        return cls([each for export in exports for each in sources(export, several)], files)

    def find(self, name: str) -> list[Source]:
        """The sources that go by this name, under the strictest spelling that any does."""
        for spell, index in self._indexes:
            if found := index.get(spell(name)):
                return found
        return []

    def resolve(self, signal: str, point: PointSettings, study: str, notes: Notes) -> list[Source]:
        """One point, in each file that holds a part of it."""
        name = point.name or signal
        found = self.find(name)
        if point.file is not None:
            found = [each for each in found if _in_file(each, point.file)]
        where = self.files[0] if len(self.files) == 1 else study
        if not found:
            hint = suggest(name, [each.name for each in self.sources])
            if any("\ufffd" in each.name for each in self.sources):
                hint += ' Some names are not UTF-8: under [log], add encoding = "cp1252".'
            within = f" in {point.file!r}" if point.file else ""
            raise InputError(
                f"{where}: there is no column or point {name!r}{within}. {hint} To give a point a "
                f'short name, write {signal} = "ITS NAME" under [points].'
            )
        if max(Counter(each.export for each in found).values()) > 1:
            raise InputError(
                f"{where}: {name!r} could be any of {listed(repr(each.name) for each in found)}. "
                "Give its full name under [points] or, where two are the same, rename a column."
            )
        if name not in (found[0].name, *found[0].aliases):
            message = "Names were matched apart from letter case, symbols and units: {}."
            notes.name("name-matched", message, f"{name} is {found[0].name!r}")
        # Another month's file may spell the same header in another way.
        seen = {each.export for each in found}
        alike = [each for each in self._by_bare_name[_bare(found[0])] if each.export not in seen]
        counts = Counter(each.export for each in alike)
        return found + [
            x for x in alike if counts[x.export] == 1 and _in_file(x, point.file or "*")
        ]

    @cached_property
    def _by_bare_name(self) -> dict[str, list[Source]]:
        index: dict[str, list[Source]] = {}
        for source in self.sources:
            index.setdefault(_bare(source), []).append(source)
        return index

    @cached_property
    def _indexes(self) -> list[tuple[Callable[[str], str], dict[str, list[Source]]]]:
        indexes = []
        for spell in _SPELLINGS:
            for by_alias in (False, True):
                index: dict[str, list[Source]] = {}
                for source in self.sources:
                    for name in set(map(spell, source.aliases if by_alias else [source.name])) - {
                        ""
                    }:
                        index.setdefault(name, []).append(source)
                indexes.append((spell, index))
        return indexes


def share_a_scale(sources: Iterable[Source]) -> bool:
    """Whether these are all from Siemens, which writes no units and has one set of them."""
    return all(source.export.legend for source in sources)


def _bare(source: Source) -> str:
    """Brackets that hold no unit are part of the name: `Temp (North)` is not `Temp (South)`."""
    return plain(without_unit(source.name) if source.unit else source.name)


def _in_file(source: Source, pattern: str) -> bool:
    path = Path(source.export.sheet.name)
    return (
        path.name == pattern
        or fnmatch(path.as_posix(), f"*/{pattern}")
        or fnmatch(path.name, pattern)
    )
