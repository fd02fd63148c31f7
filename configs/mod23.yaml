# The Peleg lab's experiment 23. Half the channels, with neither batch norm nor dropout. The lab started it from a checkpoint:
# give one of the same width with --from.
network: mask
channels: [16, 32, 64]
batch_norm: false
dropout: 0
start: scratch
optimizer: adam
learning_rate: 1.0e-3
weight_decay: 0
warmup_steps: 0
decay: 0
epochs: 1000
patience: 25
sampling: cubes
batch: 4
cube: 32
overlap: 13
turned_copies: false
validation: 0.2
