# Whether the fit converged
_target_: mdlbench.bench.measures.converged
batched: true
higher_is_better: true
display_name: share of fits that converged
