"""How long work tells a front end what it is doing."""


class Progress:
    """Ignores everything. A front end overrides what it shows."""

    def start(self, task: str, total: int) -> None:
        """A task of `total` steps begins, and any earlier one is over."""

    def advance(self, steps: int) -> None:
        """So many more steps are done."""

    def tell(self, text: str) -> None:
        """Something slow begins, whose steps cannot be counted."""

    def warn(self, text: str) -> None:
        """Something is amiss, and the work goes on."""
