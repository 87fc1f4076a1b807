"""Lets long work tell a front end what it is doing."""


class Progress:
    """A receiver of progress reports that ignores them. A front end overrides what it shows."""

    def start(self, task: str, total: int) -> None:
        """Begin a task of `total` steps, ending any earlier one."""

    def advance(self, steps: int) -> None:
        """Report that this many more steps are done."""

    def tell(self, text: str) -> None:
        """Announce something slow whose steps cannot be counted."""

    def warn(self, text: str) -> None:
        """Report a problem that does not stop the work."""
