# @package _global_
# The paper's Figures 1 to 4, and the two of its authors' talk
studies: [illustrations]
