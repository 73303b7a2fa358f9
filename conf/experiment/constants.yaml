# @package _global_
# The ablation of ClusterN's constants, on generated tables
studies: [constants]
