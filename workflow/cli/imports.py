"""Objects in the user's own Python code, named on the command line."""

import pkgutil
import runpy
import sys
from functools import cache
from pathlib import Path

from veribayes.errors import InputError


@cache
def load_object(address: str) -> object:
    """The object at FILE.py:NAME or MODULE:NAME. Its neighbours can be imported, as by a script."""
    source, _, name = address.rpartition(":")
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise InputError(f"There is no file {source}.")
    sys.path.append(str(Path(source).resolve().parent if is_file else Path.cwd()))
    try:
        if not is_file:
            return pkgutil.resolve_name(address)
        defined = runpy.run_path(source)
    except Exception as error:
        raise InputError(f"Cannot load {address}: {type(error).__name__}: {error}") from error
    if name not in defined:
        raise InputError(f"{source} does not define {name!r}.")
    return defined[name]
