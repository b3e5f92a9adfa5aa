"""Import of network, annotation and alias files into a `Dataset`."""
