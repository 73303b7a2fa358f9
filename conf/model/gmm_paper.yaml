# scikit-learn's Gaussian mixture, from the start that reproduces the paper
_target_: mdlbench.baselines.gmm_paper.PaperGMM
n_components: ${layers[0]}
covariance_type: ${oc.select:dataset.covariance_type,full}
reg_covar: 1.0e-3
