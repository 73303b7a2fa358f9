# A mixture of two normals, with 5 parameters
model: mdlbench.inference.examples.low_dim_gauss_mix
data: posteriordb/low_dim_gauss_mix.json
reference: posteriordb/low_dim_gauss_mix.draws.csv
display_name: Two normals
