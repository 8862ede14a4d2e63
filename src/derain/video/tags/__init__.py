"""Tags, timecode and chapters, and those that FFmpeg cannot put in their place by itself."""
