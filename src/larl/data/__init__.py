"""Raw transitions, and the encodings of observations, actions and labels."""
