"""A function that numba has compiled, which pickles as object code. numba's private side."""

from numba.core.compiler import CompileResult
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys


def processor() -> str:
    """What machine code is compiled for here."""
    return repr(cpu_target.target_context.codegen().magic_tuple())


class MachineCode:
    """From numba's result of a compile."""

    def __init__(self, compiled: CompileResult) -> None:
        self.library, self.symbol = compiled.library, compiled.fndesc.llvm_cfunc_wrapper_name
        # Python objects that the code refers to, and must not outlive.
        self.environments = {env.env_name: env for env in compiled._find_referenced_environments()}

    @property
    def address(self) -> int:
        """Of its C function."""
        if not (address := int(self.library.get_pointer_to_function(self.symbol))):
            raise AttributeError(f"numba's library has no function {self.symbol}")
        return address

    def __getstate__(self) -> tuple[object, str, dict[str, list[object]]]:
        if self.library.has_dynamic_globals:
            raise TypeError("This code holds addresses of the present process.")
        constants = {name: list(env.consts) for name, env in self.environments.items()}
        return self.library.serialize_using_object_code(), self.symbol, constants

    def __setstate__(self, state: tuple[object, str, dict[str, list[object]]]) -> None:
        library, self.symbol, constants = state
        rtsys.initialize(cpu_target.target_context)
        self.library = cpu_target.target_context.codegen().unserialize_library(library)
        self.environments = {name: Environment({}) for name in constants}
        for name, environment in self.environments.items():
            environment.consts.extend(constants[name])
            self.library.codegen.set_env(name, environment)
