# BlackJAX's Pathfinder (needs blackjax)
_target_: mdlbench.inference.methods.pathfinder.pathfinder
n_steps: 100
n_draws: 10000
needs: blackjax
