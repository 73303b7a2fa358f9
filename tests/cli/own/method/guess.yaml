_target_: bayesian.guess
spread: 1
