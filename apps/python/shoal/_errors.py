class Error(Exception):
    """Any failure of Shoal. Programs match `code`; people read the message."""

    __module__ = "shoal"

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message, code)
        self.message = message
        self.code = code

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"
