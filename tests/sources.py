"""The checkout's modules, and what each one imports."""

import ast
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = {
    "softgate.edge": ROOT / "deploy" / "edge",
    "softgate.components": ROOT / "components",
    "softgate.pipelines": ROOT / "pipelines",
}


def modules_in(package):
    return sorted(FOLDERS[package].rglob("*.py"))


def imports_of(path):
    """Dotted names, wherever in the file they are imported. `from a import b` gives `a.b`."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{'.' * node.level}{node.module or ''}.{alias.name}" for alias in node.names}
    return names


def file_of(name):
    """The file that defines a dotted name, or None if it is not Softgate's."""
    for package, folder in FOLDERS.items():
        if name.startswith(package + "."):
            parts = name.removeprefix(package + ".").split(".")
            for depth in range(len(parts), 0, -1):
                if (path := folder.joinpath(*parts[:depth]).with_suffix(".py")).exists():
                    return path
    return None
