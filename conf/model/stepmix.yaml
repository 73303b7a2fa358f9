# StepMix's latent profiles, chosen by BIC (clusters only; needs stepmix)
_target_: mdlbench.baselines.latent_profiles.LatentProfiles
n_clusters: auto
n_init: 5
needs: stepmix
