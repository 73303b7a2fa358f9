# The mean negative log-density of the training rows
_target_: mdlbench.bench.measures.train_nll
batched: true
display_name: training error (nats a row)
