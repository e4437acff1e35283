"""Adds the loadable library to the wheel."""

from __future__ import annotations

import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Library(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.stage = tempfile.TemporaryDirectory()
        subprocess.run([Path(self.root, "sqlite-ext", "stage-library"), self.stage.name], check=True)
        for library in Path(self.stage.name).iterdir():
            build_data["force_include"][str(library)] = f"canary_sqlite/{library.name}"
        # SQLite loads the library, so it suits any Python.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["pure_python"] = False
