from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    kind: str
    subject: str
    detail: str

    @property
    def unfinished(self) -> bool:
        """Whether it is work that never ended, rather than a violation."""
        return self.kind.endswith("_unfinished")

    def __str__(self) -> str:
        return f"{self.kind}: {self.subject}: {self.detail}"
