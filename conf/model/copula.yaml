# A vine copula on margins that are mixtures (needs pyvinecopulib)
_target_: mdlbench.baselines.copula.VineCopula
kinds: [flexible, elliptical]
max_repeats: 50
needs: pyvinecopulib
