# Wisconsin breast cancer cell nuclei, 569 x 30
_target_: sklearn.datasets.load_breast_cancer
as_frame: true
layers: [2, 1]
