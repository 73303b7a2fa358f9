# The share of sampled rows with a sign or a fraction that no training row has in that column
_target_: mdlbench.bench.samples.impossible_share
display_name: impossible samples
