# HardN with one layer
defaults:
  - _network
  - _self_

_target_: mdlbench.HardN
layers: ["${layers[0]}"]
