# The normalised mutual information of held-out rows' clusters and their classes
_target_: mdlbench.bench.measures.nmi
higher_is_better: true
display_name: normalised mutual information
