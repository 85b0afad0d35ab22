"""Pictures of graphs and batches. Importing this imports matplotlib."""

from shoal._errors import Error

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    message = "Drawing needs matplotlib. Install it with: pip install matplotlib"
    raise Error(message, "unsupported") from error
