"""Adds the loadable library and the command to the wheel."""

from __future__ import annotations

import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Binaries(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.stage = tempfile.TemporaryDirectory()
        stage = Path(self.stage.name)
        subprocess.run([Path(self.root, "sqlite-ext", "stage-library"), stage], check=True)
        subprocess.run([Path(self.root, "cli", "stage-command"), stage / "bin"], check=True)
        for file in (path for path in stage.rglob("*") if path.is_file()):
            build_data["force_include"][str(file)] = f"canary_sqlite/{file.relative_to(stage)}"
        # Neither links to Python. `make dist` has auditwheel replace this tag with one of manylinux.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["pure_python"] = False
