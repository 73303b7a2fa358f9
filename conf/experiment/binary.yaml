# @package _global_
# The binary density benchmark beside its published figures: dataset.folder=DIR holds its files
repeats: 3
reference: auton
views: [binary]
sweeps:
  - dataset=binary dataset.table=nltcs,plants,jester,dna model=auton model.effort=0.1,1.0
