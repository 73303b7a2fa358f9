# The adjusted Rand index of layer 2 against the three groups of blobs
_target_: mdlbench.bench.measures.ari_groups
batched: true
higher_is_better: true
display_name: adjusted Rand index of layer 2
