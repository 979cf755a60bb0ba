"""Where, and by how much, two aligned shapes differ."""
