# The description length of the training rows and the network
_target_: mdlbench.bench.measures.criterion
method: mdl
batched: true
display_name: description length (nats)
