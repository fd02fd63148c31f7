# The centre-vote U-Net, fine-tuned from the bundled model on random crops.
# A setting that a recipe leaves out has the value in the table of docs/training.md.
network: votes
start: bundled
