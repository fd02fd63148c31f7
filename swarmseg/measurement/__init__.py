"""What can be measured on a label volume."""
