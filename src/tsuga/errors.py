"""The errors that a user can mend. The command line prints them without a traceback."""


class TsugaError(Exception):
    """A failure whose message names the cause and the remedy."""


class InputError(TsugaError, ValueError):
    """A file, column, value or option that cannot be used as given."""


class EngineError(TsugaError, RuntimeError):
    """CmdStan could not be installed, or a program could not be compiled or sampled."""
