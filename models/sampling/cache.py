"""Compiled forms, kept for this process and for later ones.

A later process loads machine code and never imports PyMC. An entry is named by everything that
its code depends on, carries a checksum and is written atomically; one that cannot be read or
written is compiled again.
"""

import hashlib
import os
import pickle
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import cloudpickle
import platformdirs
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from veribayes import priors
from veribayes.models import forms, graph
from veribayes.models.forms import Form
from veribayes.outputs import replacing
from veribayes.progress import progress

PACKAGES = ("veribayes", "pymc", "pytensor", "numba", "llvmlite", "numpy", "scipy")


@dataclass(frozen=True)
class Code:
    """A compiled form, and the dimensions of its coordinates and of the values that it gives."""

    library: Any
    symbol: str
    environments: dict[str, Any]  # Python objects that the code refers to; it must not outlive them
    coordinates: dict[str, tuple[str, ...]]
    values: dict[str, tuple[str, ...]]

    @property
    def address(self) -> int:
        return int(self.library.get_pointer_to_function(self.symbol))

    def to_bytes(self) -> bytes:
        constants = {name: list(env.consts) for name, env in self.environments.items()}
        library = self.library.serialize_using_object_code()
        return bytes(
            cloudpickle.dumps((library, self.symbol, constants, self.coordinates, self.values))
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        state, symbol, constants, coordinates, values = pickle.loads(content)
        rtsys.initialize(cpu_target.target_context)
        library = cpu_target.target_context.codegen().unserialize_library(state)
        environments = {name: Environment({}) for name in constants}
        for name, environment in environments.items():
            environment.consts.extend(constants[name])
            library.codegen.set_env(name, environment)
        return cls(library, symbol, environments, coordinates, values)


_loaded: dict[tuple[object, str, bool], Code] = {}
_lock = threading.Lock()


def code_for(form: Form, for_sampling: bool) -> Code:
    """The machine code of a form's structure: its density alone, or all that NUTS needs."""
    key = form.build, form.structure, for_sampling
    with _lock:
        if key not in _loaded:
            path = _path(form, for_sampling)
            _loaded[key] = _read(path) or _compile(form, for_sampling, path)
        return _loaded[key]


def cache_folder() -> Path:
    return Path(os.environ.get("VERIBAYES_CACHE") or platformdirs.user_cache_dir("veribayes"))


def _path(form: Form, for_sampling: bool = True) -> Path | None:
    """None for a form whose code is not wholly in a file, such as one typed into a notebook."""
    if form.build.__closure__ or not all(source.is_file() for source in form.sources):
        return None
    sources = b"".join(map(Path.read_bytes, form.sources))
    name = hashlib.sha256(_environment() + sources + f"{form.structure}{for_sampling}".encode())
    return cache_folder() / f"{name.hexdigest()[:32]}.code"


@cache
def _environment() -> bytes:
    packages = list(map(version, PACKAGES))
    machine = cpu_target.target_context.codegen().magic_tuple()
    # What any form may borrow, beside its own sources.
    files = [*Path(graph.__file__).parent.glob("*.py"), Path(__file__).with_name("compiler.py")]
    sources = map(Path.read_bytes, sorted([*files, Path(priors.__file__), Path(forms.__file__)]))
    described = repr([sys.version, packages, machine]).encode()
    return hashlib.sha256(described + b"".join(sources)).digest()


def _read(path: Path | None) -> Code | None:
    with suppress(Exception):
        stored = path.read_bytes() if path else b""
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return Code.from_bytes(stored[32:])
    return None


def _compile(form: Form, for_sampling: bool, path: Path | None) -> Code:
    with progress("Compiling the model, once for all data"):
        from veribayes.models.sampling.compiler import compile_form

        compiled, *layouts = compile_form(form, for_sampling)
    # Two compiles may round differently, so processes that race all keep the first one's code.
    if first := _read(path):
        return first
    environments = {env.env_name: env for env in compiled._find_referenced_environments()}
    code = Code(compiled.library, compiled.fndesc.llvm_cfunc_wrapper_name, environments, *layouts)
    if path is not None and not code.library.has_dynamic_globals:
        with suppress(Exception):
            content = code.to_bytes()
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path) as scratch:
                scratch.write_bytes(hashlib.sha256(content).digest() + content)
    return code
