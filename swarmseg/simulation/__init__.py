"""Simulated CT scans of bees, with exact truth."""
