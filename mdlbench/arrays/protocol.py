"""What a back end supplies. `numpy_backend` and `jax_backend` are the two modules that do."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

Given = TypeVar("Given")
Result = TypeVar("Result")


class BlockSizes(NamedTuple):
    """The blocks of rows on which a back end works fastest."""

    numbers: int  # that the arithmetic on one block should hold
    fewest_rows: int
    most_rows: int


class Backend(Protocol):
    NAME: str
    COMPILES: bool  # if so, arrays are padded to few shapes
    BLOCK: BlockSizes
    PIECE_NUMBERS: int  # how many numbers of a long table a pass lays out at a time

    def run(self, function: Callable[..., Result], static: tuple, *arrays: object, heavy: bool = False) -> Result:
        """Call `function(*static, *arrays)`, from and to NumPy arrays. `heavy` work takes longer than compiling it."""

    def each(self, function: Callable[[Given], Result], items: Sequence[Given]) -> Iterator[Result]:
        """Map over the items in order, in whatever way uses all cores."""

    def fold(self, function: Callable[[Given], Result], merge: Callable, block: Given, size: int) -> Result:
        """Apply the function to each `size` rows of a block, and merge the results. Merging must be adding.

        The block is a tree of arrays that have the rows along their last axis.
        """

    def loop_each(
        self, going: Callable, advance: Callable[[Given, Result], Result], given: Given, state: Result, numbers: int
    ) -> Result:
        """For each fit, `advance` its state while it is `going`. One fit works on about this many `numbers`."""
