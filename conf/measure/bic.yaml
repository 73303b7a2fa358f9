# The Bayesian information criterion
_target_: mdlbench.bench.measures.criterion
method: bic
batched: true
display_name: BIC
