"""Finding the pose that lays one surface on another."""
