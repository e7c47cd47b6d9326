"""Entry points that choose among several subjects, and so lie above them all."""
