"""Running a network on blocks of grey values."""
