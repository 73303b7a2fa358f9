"""The constants that decide ClusterN's answer. `experiment=constants` varies each on generated problems."""

from dataclasses import dataclass

# Each voter's covariance type, and whether its cells are Student t. Tails bridge the chance gaps in a group and need no
# cell for a few stray rows; Gaussian cells tell a tight group from a wide one around it.
VOTERS = {
    "student": ("full", True),
    "full": ("full", False),
    "tied": ("tied", False),
    "spherical": ("spherical", False),
}


@dataclass(frozen=True)
class Rule:
    # The rows and columns.
    noise_columns: float = 0.2
    """At most so many columns of pure noise are expected to pass for telling ones."""
    copy_isolation: float = 4.0
    """A few rows are near-copies if the next row is so many times farther away than they are from each other."""

    # The vote.
    voters: tuple[str, ...] = tuple(VOTERS)
    """The first is the scout."""
    patience: float = 0.2
    """Nats a row. The scout widens for as long as its evidence is this near to its best."""
    ballots: int = 6
    """So many of a voter's best fits have a vote."""
    temperature: float = 0.02
    """Nats a value of the table. A fit whose evidence is this far behind another's has 1/e of its vote."""
    neighbours_say: float = 0.1
    """The vote of each row's nearest neighbours, against 1 for all the mixtures."""
    given_say: float = 1.0
    """That of the fits with just the count asked for, if their evidence is as good."""

    # The tree.
    leaves: float = 1.5
    """The network has so many times the cells of the average ballot."""
    floor: float = 0.005
    """In a plane, lifts below this are as good as none."""
    clear_jump: float = 0.9
    """A cluster is cut again if its own tree has a jump this wide."""
    curve_margin: float = 1.3
    """In a plane, that jump must be wider by this much."""
    lump_modularity: float = 0.25
    """A division of this modularity is judged against one cell by the evidence alone."""
    modularity_worth: float = 100.0
    """The nats that it gains for each unit of modularity above that, or loses below."""

    def floor_in(self, columns: int) -> float:
        """For so many Gaussian columns. The more there are, the more easily a cell parts from all others."""
        return self.floor * (max(columns, 2) / 2) ** 2

    def clear_jump_in(self, columns: int) -> float:
        """One chance gap breaks a curve in a plane. In more columns, cells have many neighbours."""
        return self.clear_jump + self.curve_margin * (2 / max(columns, 2)) ** 3
