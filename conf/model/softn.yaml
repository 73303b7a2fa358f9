# The network with soft links
defaults:
  - _network
  - _self_

_target_: mdlbench.SoftN
