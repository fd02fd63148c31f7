"""What a network's output means.

The vote network never works at full resolution, and neither does its output: that is (batch, z, y, x,
channel) at half resolution, and the channels of each cell describe its 2×2×2 voxels, x running fastest.
A mask network's output is (batch, z, y, x, 1) at full resolution.
"""

CELL = 2
CELL_VOXELS = CELL**3

LOGITS = slice(0, 8)
"""For each voxel, the log-odds that it is bee."""
OFFSETS = slice(8, 32)
"""For each voxel, the (z, y, x) step to its bee's centre, in units of OFFSET_VOXELS."""
ALONG = 32
"""How far the cell lies from its bee's centre towards the head, in units of OFFSET_VOXELS.

Unlike a direction, this stays the same when the bee is turned, which makes it far easier to learn.
"""
SURE = 33
"""The log-odds that the cell's votes land within SURE_VOXELS of a true centre."""
CHANNELS = 34

OFFSET_VOXELS = 4.0
SURE_VOXELS = 2.0
