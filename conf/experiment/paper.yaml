# @package _global_
# Everything in the paper: figure5, figure6, illustrations and consistency
parts: [figure5, figure6, illustrations, consistency]
