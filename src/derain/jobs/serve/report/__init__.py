"""How a site shows itself: over HTTP, to Prometheus and over MQTT."""
