"""Picture files, which hold one frame each."""
