"""Bringing a scan to the grey range and the voxel size that a model knows, and its results back."""
