"""`derain serve`: many cameras in one process, unattended."""
