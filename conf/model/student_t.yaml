# Student-t mixture, with its count, tails and shrinkage chosen by cross-validation
_target_: mdlbench.baselines.student_t.StudentMixture
component_counts: [1, 2, 3, 4, 6, 9, 13]
dofs: [2, 4, 8, 20, 100]
shrinkages: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0]
pooled_rows: [0.25, 1, 4, 16, 64, 256]
covariance_type: ${oc.select:dataset.covariance_type,full}
n_init: 5
n_folds: 5
max_repeats: 50
