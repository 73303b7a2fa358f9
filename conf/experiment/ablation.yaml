# @package _global_
# Each link, sparse links, tails, factors and the parts of AutoN, on three small-sample settings
repeats: 200
reference: softn covariance_type=full
views: [ablation]
sweeps:
  - dataset=moons train_size=0.005 model=soft1,softn,hardn
  - dataset=moons train_size=0.005 model=softn model.link=kl,reverse,symmetric model.strength=1.0,4.0
  - dataset=moons train_size=0.005 model=softn model.link=shape model.strength=[4,0.3],[4,4],[32,4]
  - dataset=moons train_size=0.005 model=softn model.max_parents=2
  - dataset=moons train_size=0.005 model=softn model.dropout=0.2
  - dataset=moons train_size=0.005 model=softn model.tails=true
  - dataset=moons train_size=0.005 model=softn model.covariance_type=factor model.n_factors=2
  - dataset=moons train_size=0.005 model=auton max_repeats=20
  - dataset=moons train_size=0.005 model=auton max_repeats=20 model.warp=false model.stack=true,false model.tails=fixed,false
  - dataset=moons train_size=0.005 model=auton max_repeats=20 model.warp=false model.links=[kl] model.stack=true,false model.tails=false
  - dataset=iris,wine train_size=0.3 model=soft1,softn,hardn
  - dataset=iris,wine train_size=0.3 model=softn model.link=kl,reverse,symmetric model.strength=1.0,4.0
  - dataset=iris,wine train_size=0.3 model=softn model.link=shape model.strength=[4,0.3],[4,4],[32,4]
  - dataset=iris,wine train_size=0.3 model=softn model.max_parents=2
  - dataset=iris,wine train_size=0.3 model=softn model.dropout=0.2
  - dataset=iris,wine train_size=0.3 model=softn model.tails=true
  - dataset=iris,wine train_size=0.3 model=softn model.covariance_type=factor model.n_factors=2
  - dataset=iris,wine train_size=0.3 model=auton max_repeats=20
  - dataset=iris,wine train_size=0.3 model=auton max_repeats=20 model.warp=false model.stack=true,false model.tails=fixed,false
  - dataset=iris,wine train_size=0.3 model=auton max_repeats=20 model.warp=false model.links=[kl] model.stack=true,false model.tails=false
