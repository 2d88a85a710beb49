"""What a run keeps of the code that made it, and how two such records are compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field

CODE = "()"  # ends the name of a part that is bytecode, which each version of Python spells anew
GROUPS = ("method", "environment", "patches")
Parts = Mapping[str, str]


@dataclass
class Fingerprint:
    """`parts` has, for each of `GROUPS`, the hash of each function and value that it reaches.

    `logs` names those that the code changes as it runs: they are its results, not its definition.
    `behaviour` has a hash for each stage of the probe, as far as that repeated itself.
    `conditions` is all else that the behaviour depends on: the processor and the versions.
    """

    parts: dict[str, dict[str, str]]
    logs: list[str] = field(default_factory=list)
    behaviour: list[str] = field(default_factory=list)
    conditions: dict[str, str] = field(default_factory=dict)
    package: str = ""  # a hash of rlnb's own learning code

    def edits(self, other: "Fingerprint", groups: tuple[str, ...] = GROUPS) -> list[str]:
        """The names of the functions and values that differ."""
        names = [
            name
            for group in groups
            for name in changed(self.parts.get(group, {}), other.parts.get(group, {}))
        ]
        if not self.same_python(other):
            names = [name for name in names if not name.endswith(CODE)]
        return [name for name in names if not _is_in(name, [*self.logs, *other.logs])]

    def without_logs(self) -> dict[str, dict[str, str]]:
        return {
            group: {name: mark for name, mark in parts.items() if not _is_in(name, self.logs)}
            for group, parts in self.parts.items()
        }

    def same_python(self, other: "Fingerprint") -> bool:
        ours, theirs = (f.conditions.get("python", "").split(".")[:2] for f in (self, other))
        return ours == theirs

    def behaves_like(self, other: "Fingerprint") -> bool | None:
        """None if either has no behaviour on record. A slow machine may have done fewer stages."""
        stages = list(zip(self.behaviour, other.behaviour, strict=False))
        return all(ours == theirs for ours, theirs in stages) if stages else None

    def behaves_otherwise(self, other: "Fingerprint") -> bool:
        """For certain: under other conditions, the same code rounds otherwise too."""
        return self.behaves_like(other) is False and self.conditions == other.conditions


def _is_in(name: str, logs: list[str]) -> bool:
    return any(name == log or name.startswith(f"{log}.") for log in logs)


def changed(before: Parts, after: Parts) -> list[str]:
    return [name for name in {**before, **after} if before.get(name) != after.get(name)]
