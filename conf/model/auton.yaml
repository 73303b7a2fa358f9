# The network that chooses its own shape and priors: the one to use for a density
_target_: mdlbench.AutoN
covariance_type: ${oc.select:dataset.covariance_type,auto}
criterion: cv
max_cells: null
links: auto
stack: true
tails: true
standardize: true
dtype: float64
backend: auto
warp: true
effort: 1.0
blur: auto
bounds: null
zero_inflated: null
max_repeats: 200
