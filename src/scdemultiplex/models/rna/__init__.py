"""What the RNA says of each droplet. It never chooses a sample, and never makes a doublet."""
