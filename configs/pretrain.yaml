# How the bundled model is made, from the simulator alone: see docs/model.md.
start: scratch
simulated_scans: 1600
batch: 5
dropout: 0.02
learning_rate: 6.0e-3
weight_decay: 0.03
warmup_steps: 100
decay: 0.75
epoch_steps: 1500
patience: null
