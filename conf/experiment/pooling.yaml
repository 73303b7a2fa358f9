# @package _global_
# Whether multiple imputations, pooled by Rubin's rules, give intervals that hold the truth
studies: [pooling]
