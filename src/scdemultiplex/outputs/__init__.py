"""Files and text made from a result."""
