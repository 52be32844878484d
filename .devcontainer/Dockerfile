FROM debian:13
# The first two are enough on x86-64. The rest are what cannot be fetched on Apple's processors.
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv ca-certificates \
        default-jdk-headless maven g++ python3-dev git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --shell /bin/bash student
