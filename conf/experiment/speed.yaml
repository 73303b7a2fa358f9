# @package _global_
# Fitting speed and memory, side by side with scikit-learn, gmmx and pomegranate
studies: [speed]
