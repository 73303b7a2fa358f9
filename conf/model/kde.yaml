# Gaussian kernel density estimate, with its kernel chosen by leave-one-out likelihood
_target_: mdlbench.baselines.kde.KDE
correlation_shares: [0.0, 0.5, 0.9]
max_repeats: 200
