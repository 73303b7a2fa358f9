# @package _global_
# The paper's Figure 6: errors, MDL and BIC on digit1 for 5 to 60 cells
views: [figure6]
sweeps:
  - dataset=digit1 model=gmm_paper,softn layers=[5,1],[10,1],[15,1],[20,1],[25,1],[30,1],[35,1],[40,1],[45,1],[50,1],[55,1],[60,1]
