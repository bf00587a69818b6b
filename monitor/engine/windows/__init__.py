"""A slice's pairs, its windows with their figures, and its drop alert."""
