"""A user's Python file, run as a script is: in its own folder, beside its own modules."""

import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4

from forerun.core.errors import InputError, suggest
from forerun.policies.host import TURN, seeded
from forerun.policies.python.source import explain
from forerun.policies.python.values import is_users


class PythonFile:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.module = ModuleType(f"{path.stem}_{uuid4().hex}")
        self.module.__file__ = str(self.path)
        self.modules = {self.module.__name__: self.module}
        self.inside = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Its modules are known only meanwhile: another study may have others of the same names."""
        folder = self.path.parent
        with TURN:
            if self.inside:
                yield
                return
            hidden = {name: sys.modules[name] for name in self.modules if name in sys.modules}
            sys.modules.update(self.modules)
            sys.path.insert(0, str(folder))
            known, self.inside = len(sys.modules), True
            try:
                with chdir(folder):
                    yield
            finally:
                self.inside = False
                sys.path.remove(str(folder))
                for name in list(sys.modules)[known:] if len(sys.modules) > known else ():
                    file = getattr(sys.modules[name], "__file__", None)
                    if file and is_users(file) and Path(file).is_relative_to(folder):
                        self.modules[name] = sys.modules[name]
                for name in self.modules:
                    sys.modules.pop(name, None)
                sys.modules.update(hidden)

    def load(self, name: str, place: str) -> Any:
        """Run the file, and take an object from it."""
        with self.running(), seeded():
            try:
                exec(compile(self.path.read_bytes(), self.path, "exec"), vars(self.module))
            except (Exception, SystemExit) as error:
                missing = isinstance(error, ModuleNotFoundError)
                fix = "Install it where forerun is installed." if missing else "Correct the file."
                cause = f"loading {self.path} raised {explain(error)}"
                raise InputError(f"{place}: {cause}. {fix}") from None
        target: Any = self.module
        for part in name.strip().split("."):
            if not hasattr(target, part):
                hint = suggest(part, (key for key in dir(target) if not key.startswith("_")))
                raise InputError(f"{place}: {self.path.name} has no {part!r}. {hint}")
            target = getattr(target, part)
        return target
