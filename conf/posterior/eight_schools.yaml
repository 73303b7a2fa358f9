# A hierarchy of effects in eight schools, with 10 parameters
model: mdlbench.inference.examples.eight_schools
data: posteriordb/eight_schools.json
reference: posteriordb/eight_schools.draws.csv
display_name: Eight schools
