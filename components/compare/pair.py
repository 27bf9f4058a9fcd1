"""One value for each of the two gates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

Value = TypeVar("Value", covariant=True)
Other = TypeVar("Other")


@dataclass(frozen=True)
class Pair(Generic[Value]):
    a: Value
    b: Value

    def __iter__(self) -> Iterator[Value]:
        return iter((self.a, self.b))

    def map(self, function: Callable[[Value], Other]) -> "Pair[Other]":
        return Pair(function(self.a), function(self.b))


LETTERS = Pair("A", "B")
