#!/bin/sh
# The report's browser test needs Chromium or Chrome: on PATH, or named in $CHROMIUM.
set -eu

for browser in "${CHROMIUM:-chromium}" chromium-browser google-chrome \
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
    if command -v "$browser" >/dev/null; then
        exit 0
    fi
done

if command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    echo "Installing Chromium for the report's browser test" >&2
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        chromium fonts-liberation >/dev/null
    exit 0
fi

if [ "$(uname)" = Darwin ]; then
    fix="brew install --cask google-chrome"
else
    fix="sudo apt-get install chromium"
fi
echo "The report's browser test needs Chromium or Chrome. Run: $fix" >&2
exit 1
