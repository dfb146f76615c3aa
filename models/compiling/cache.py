"""What was made from a form, kept for this process and for later ones.

A later process loads it and never imports PyMC. An entry is named by everything that it depends
on, carries a checksum and is written atomically; one that cannot be read or written is made again.
"""

import hashlib
import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import cast

import cloudpickle
import platformdirs

from veribayes import priors
from veribayes.memory import collection_paused
from veribayes.models import forms, graph
from veribayes.models.forms import Form
from veribayes.outputs import replacing

PACKAGES = ("veribayes", "pymc", "pytensor", "numba", "llvmlite", "numpy", "scipy")

_loaded: dict[tuple[object, str], object] = {}
_lock = threading.Lock()


def cached[T](form: Form, kind: str, make: Callable[[Form], T]) -> T:
    """`make(form)`, once for each structure. `kind` names all else that it depends on."""
    key = form.build, kind + form.structure
    with _lock:
        if key not in _loaded:
            path = _path(form, kind)
            with collection_paused():
                _loaded[key] = _read(path) or _stored(make(form), path)
        return cast(T, _loaded[key])


def cache_folder() -> Path:
    return Path(os.environ.get("VERIBAYES_CACHE") or platformdirs.user_cache_dir("veribayes"))


def _path(form: Form, kind: str) -> Path | None:
    """None for a form whose code is not wholly in a file, such as one typed into a notebook."""
    if form.build.__closure__ or not all(source.is_file() for source in form.sources):
        return None
    sources = b"".join(map(Path.read_bytes, form.sources))
    name = hashlib.sha256(_environment() + sources + (kind + form.structure).encode())
    return cache_folder() / f"{name.hexdigest()[:32]}.code"


@cache
def _environment() -> bytes:
    """The versions, and the files that take part in every form's code."""
    makers = ("compiler.py", "expressions.py", "graphs.py", "machine_code.py", "programs.py")
    files = [
        *sorted(Path(graph.__file__).parent.glob("*.py")),
        *map(Path(__file__).with_name, makers),
        *sorted(Path(priors.__file__).parent.glob("*.py")),
        Path(forms.__file__),
    ]
    described = repr([sys.version, *map(version, PACKAGES)]).encode()
    return hashlib.sha256(described + b"".join(map(Path.read_bytes, files))).digest()


def _read(path: Path | None) -> object:
    with suppress(Exception):
        stored = path.read_bytes() if path else b""
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return pickle.loads(stored[32:])
    return None


def _stored(made: object, path: Path | None) -> object:
    # Two compiles may round differently, so processes that race all keep the first one's code.
    if first := _read(path):
        return first
    if path is not None:
        with suppress(Exception):
            content = cloudpickle.dumps(made)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path) as scratch:
                scratch.write_bytes(hashlib.sha256(content).digest() + content)
    return made
