# SoftN under one parent, which is a learned conjugate prior
defaults:
  - _network
  - _self_

_target_: mdlbench.SoftN
layers: ["${layers[0]}", 1]
link: conjugate
strength: auto
