"""Make paired data sets in the manner of LARA. Needs the `train` extra."""
