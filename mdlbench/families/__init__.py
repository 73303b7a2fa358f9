"""One file or folder for each kind of column. docs/architecture.md says how to add one."""

from mdlbench.families.base.column import Column as Column  # where the oldest pickles look for it
from mdlbench.families.base.family import Family
from mdlbench.families.bernoulli import Bernoulli
from mdlbench.families.categorical import Categorical
from mdlbench.families.gaussian.choice import AnyGaussian
from mdlbench.families.negative_binomial import NegativeBinomial
from mdlbench.families.ordinal import Ordinal
from mdlbench.families.poisson import Poisson

# By the names that users give as `family`. Columns are fitted and stored in this order, so a new family goes last.
FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        AnyGaussian,
        Bernoulli,
        Categorical,
        Poisson,
        Ordinal,
        NegativeBinomial,
    )
}

GAUSSIAN = AnyGaussian.name
BERNOULLI = Bernoulli.name
ORDINAL = Ordinal.name
