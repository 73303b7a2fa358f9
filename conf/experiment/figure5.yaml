# @package _global_
# The paper's Figure 5: ten settings, as ratios to its GMM
repeats: 1000
views: [figure5]
sweeps:
  - dataset=faithful train_size=0.05,0.1 model=gmm_paper,dp,hard1,hardn,soft1,softn
  - dataset=blobs,moons train_size=0.005,0.01 model=gmm_paper,dp,hard1,hardn,soft1,softn
  - dataset=iris,wine train_size=0.3,0.7 model=gmm_paper,dp,hard1,hardn,soft1,softn
