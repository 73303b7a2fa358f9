# How many clusters the training rows fall in
_target_: mdlbench.bench.measures.occupied
batched: true
display_name: occupied clusters
