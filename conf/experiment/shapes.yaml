# @package _global_
# Testing error and MDL over layer shapes and depths
repeats: 200
views: [shapes]
sweeps:
  - dataset=blobs train_size=400 model=softn layers=[3],[6],[9],[12],[18],[3,1],[6,1],[9,1],[12,1],[18,1],[3,3],[6,3],[9,3],[12,3],[18,3],[3,3,1],[6,3,1],[9,3,1],[12,3,1],[18,3,1]
