"""What veribayes raises and warns."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the fix."""


class NumericalError(ArithmeticError):
    """An integral or an optimum could not be found. The fault is ours, not the input's."""


class ValidationWarning(UserWarning):
    """A fit's draws did not pass the check against the exact posterior."""
