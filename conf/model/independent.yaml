# Independent columns, for discrete and mixed tables
_target_: mdlbench.baselines.independent.Independent
family: gaussian  # a dataset with discrete columns gives its own
smoothing: 0.5
