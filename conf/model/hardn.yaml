# The network with one parent for each row and cell
defaults:
  - _network
  - _self_

_target_: mdlbench.HardN
