"""Encode a camera once, for all the servers, files and viewers that take it."""
