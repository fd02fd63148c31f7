# The Peleg lab's experiment 31. As mod28, with a turned copy of each cube.
network: mask
channels: [32, 64, 128]
batch_norm: true
dropout: 0.1
start: scratch
optimizer: adam
learning_rate: 5.0e-6
weight_decay: 0
warmup_steps: 0
decay: 0
epochs: 1000
patience: 25
sampling: cubes
batch: 4
cube: 32
overlap: 13
turned_copies: true
validation: 0.2
