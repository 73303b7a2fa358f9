# One Gaussian with a shrunk covariance
_target_: one_gaussian.OneGaussian
shrinkage: 0.1
