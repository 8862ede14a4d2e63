"""Carry everything but the picture: sound, subtitles, data, covers and attachments."""
