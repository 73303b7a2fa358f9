# The mean negative log-density of the held-out rows
_target_: mdlbench.bench.measures.test_nll
batched: true
display_name: testing error (nats a row)
