"""One model, from its admitted predictions to its part of a snapshot."""
