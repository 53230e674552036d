#!/bin/sh
# Makes sure of Java 17 or later, which Spark needs, or says how to get it.
set -eu

is_recent() {
    version=$("$1" -version 2>&1 | sed -n 's/.*version "\([0-9]*\).*/\1/p' | head -n 1)
    [ "${version:-0}" -ge 17 ]
}

found() {
    is_recent .jdk/lib/jvm/bin/java || is_recent "${JAVA_HOME:+$JAVA_HOME/bin/}java"
}

found && exit 0
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    { apt-get update -qq && apt-get install -y -qq default-jre-headless; } || true
    found && exit 0
fi
for conda in micromamba mamba conda; do
    if command -v "$conda" >/dev/null; then
        "$conda" create -y -q -p "$PWD/.jdk" --override-channels -c conda-forge 'openjdk=17' || true
        found && exit 0
    fi
done
echo "The Spark tests need Java 17 or later. Install it, then run make again:" >&2
if [ "$(uname)" = Darwin ]; then
    echo "    brew install --cask temurin@17" >&2
else
    echo "    sudo apt-get install openjdk-17-jre-headless" >&2
fi
exit 1
