# SoftN with three layers, each the learned conjugate prior of the one below
defaults:
  - _network
  - _self_

_target_: mdlbench.SoftN
layers: ["${layers[0]}", "${layers[1]}", 1]
link: conjugate
strength: auto
