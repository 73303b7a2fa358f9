# @package _global_
# AutoN against the paper's SoftN on digit1, under the paper's variance floor. Tails would reach below it.
repeats: 10
reference: auton
sweeps:
  - dataset=digit1 model=softn layers=[15,1],[60,1]
  - dataset=digit1 model=auton model.blur=1e-3 model.standardize=false model.tails=false model.covariance_type=auto,diag
