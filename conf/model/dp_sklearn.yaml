# scikit-learn's variational Dirichlet process, scored by its Student-t predictive
_target_: mdlbench.baselines.dp_sklearn.SklearnDP
n_sticks: 10
covariance_type: ${oc.select:dataset.covariance_type,full}
prior_variances: [0.01, 0.03, 0.1, 0.3, 1.0]
prior_rows: [2, 16]
n_folds: 5
max_repeats: 50
