# From the root of the checkout: docker build -f deploy/Dockerfile -t derain .
FROM python:3.15-slim

# The ffmpeg program is needed for SRT alone.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ffmpeg \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /tmp/derain/
COPY src /tmp/derain/src
RUN pip install --no-cache-dir "/tmp/derain[serve]" && rm -rf /tmp/derain

RUN useradd --uid 1000 derain && install -d -o derain /recordings
USER derain
EXPOSE 8080
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz', timeout=5)"]
ENTRYPOINT ["derain"]
CMD ["serve", "/config/cameras.toml"]
