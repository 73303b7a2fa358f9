# @package _global_
# Layer 1's distance to the true blobs as the rows grow
studies: [consistency]
