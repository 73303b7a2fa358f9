# How far sampled rows lie from the training rows, over how far held-out rows do: below 1 suggests copying
_target_: mdlbench.bench.samples.distance_ratio
display_name: distance of samples from training rows
higher_is_better: true
