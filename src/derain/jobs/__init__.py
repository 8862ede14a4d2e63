"""Jobs, which drive frames from an input through the engine to an output."""
