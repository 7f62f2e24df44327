"""How a query compares with a template: the scan, the aligner and the pair features."""
