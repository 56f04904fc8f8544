"""A regular package, since the demo extra installs another one named `tests`."""
