"""From centre votes to single bees."""
