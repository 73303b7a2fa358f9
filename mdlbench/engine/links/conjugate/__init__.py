"""The link by which each layer is the learned prior of the one below. docs/method.md derives it.

An iteration passes beliefs up the network, and then down again. Going up, each cell gets its *own* belief: what its
rows, or its children, say about it. Going down, it gets its *prior*: what the rest of the network says. The cost is
minus the log-evidence.

`link.py` starts a fit and makes each sweep. `sweep.py` passes the beliefs, `strengths.py` learns the strengths, and
`layers.py` turns the result into cells and their price.
"""
