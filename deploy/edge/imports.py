"""What a source file imports from Softgate. Numba's cache keys and the stages' dependencies both follow from it."""

import re

# Parsing each file would add a second to every start. The linter allows no relative import.
_IMPORT = re.compile(r"^( *)from (softgate[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def imported_names(source: str, lazy: bool = True) -> set[str]:
    """Both `a` and `a.b` for each `from a import b`, since `b` may be a module.

    Args:
        source: The text of a module.
        lazy: Whether to count the imports within functions and `if` blocks too.
    """
    names = set()
    for indent, module, members in _IMPORT.findall(source):
        if lazy or not indent:
            names |= {module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))}
    return names
