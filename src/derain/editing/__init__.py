"""Tools that help an editor to judge footage."""
