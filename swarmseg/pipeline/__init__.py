"""From a scan to a result. segment.py shows the steps in order."""
