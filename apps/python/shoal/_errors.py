class Error(Exception):
    """The exception that Shoal raises for any failure."""

    __module__ = "shoal"

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message, code)
        self.message = message
        """What went wrong and what to do about it, for people to read."""
        self.code = code
        """A short name such as "unknown_node", for programs to match. It stays across releases."""

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"
