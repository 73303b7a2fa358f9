# @package _global_
# Learning curves of 19 models (flowjax for the flow)
repeats: 10
sweeps:
  - dataset=moons train_size=25,50,100,200,400,800 model=auton,softn,hardn,soft1,hard1,gmm,gmm_paper,gmm_bic,gmm_stacked,dp,dp_nuts,dp_sklearn,agglomerative,two_stage,kde,student_t,pitman_yor,mfa,flow
