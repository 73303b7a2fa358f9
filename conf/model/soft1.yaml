# SoftN with one layer: EM on blurred rows
defaults:
  - _network
  - _self_

_target_: mdlbench.SoftN
layers: ["${layers[0]}"]
