from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_most: float | None = None

    @property
    def met(self) -> bool:
        return self.at_most is None or self.value <= self.at_most

    def __str__(self) -> str:
        verdict = (
            f"{'ok' if self.met else 'MISSED'}: at most {self.at_most:g}"
            if self.at_most is not None
            else ""
        )
        return f"{self.name:<66}{round(self.value, 2):>9,g}  {verdict}".rstrip()
