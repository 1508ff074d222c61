"""Failures that reach the user as a message and an exit status, never as a traceback."""


class TorquicError(Exception):
    """A failure whose message says what went wrong and what to do about it."""

    exit_code = 1


class InputError(TorquicError):
    """An argument or a file from the user is wrong."""

    exit_code = 2


class PrerequisiteError(TorquicError):
    """The machine lacks a program, library or permission, or a component did not build."""

    exit_code = 2


class RunError(TorquicError):
    """A run failed or is invalid."""

    exit_code = 1
