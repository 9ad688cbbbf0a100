"""How a run tells of its progress, without knowing who listens."""


class Progress:
    """Listens and does nothing. A terminal overrides these."""

    def start(self, title: str, samples: int) -> None:
        """A pass over `samples` samples begins. Any earlier pass is over."""

    def advance(self, samples: float) -> None:
        """That many more are done. Parts of a sample count."""

    def tell(self, line: str) -> None:
        """Something is known already that the user may want before the end."""
