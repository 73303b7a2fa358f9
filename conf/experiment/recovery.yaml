# @package _global_
# How well clusterers recover generated groups, as each property of the table changes
studies: [recovery]
