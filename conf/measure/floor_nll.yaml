# The testing error of the true density, where that is known
_target_: mdlbench.bench.measures.floor_nll
batched: true
display_name: the true density's error (nats a row)
