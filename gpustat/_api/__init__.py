"""Entry points that dispatch to several subpackages, and so may import any of them."""
