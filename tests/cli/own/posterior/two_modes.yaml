model: bayesian.two_modes
reference_draws: 100
