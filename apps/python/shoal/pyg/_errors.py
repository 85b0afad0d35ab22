"""Errors that are also of the types that PyG raises, so that a script's handlers still match."""

from collections.abc import Iterator
from contextlib import contextmanager

from shoal._errors import Error

_ABOUT_ARGUMENTS = (
    "invalid_argument",
    "unsupported",
    "unknown_type",
    "unknown_feature",
    "type_mismatch",
    "bad_number",
    "negative_weight",
)


class ArgumentError(Error, ValueError):
    pass


class UnknownArgumentError(Error, TypeError):
    pass


class UnknownAttributeError(Error, KeyError):
    pass


class OutOfRangeError(Error, IndexError):
    pass


@contextmanager
def checking_arguments() -> Iterator[None]:
    """Raises a bad argument as an ArgumentError, whether Shoal or PyG found it."""
    try:
        yield
    except Error as error:
        if type(error) is not Error or error.code not in _ABOUT_ARGUMENTS:
            raise
        raise ArgumentError(error.message, error.code).with_traceback(error.__traceback__) from None
    except ValueError as error:
        raise ArgumentError(str(error)).with_traceback(error.__traceback__) from None
