"""The HTTP service and its web page: thin callers of the pipeline that the command uses."""
