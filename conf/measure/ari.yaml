# The adjusted Rand index of held-out rows' clusters against their classes
_target_: mdlbench.bench.measures.ari
batched: true
higher_is_better: true
display_name: adjusted Rand index
