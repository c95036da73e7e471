#!/bin/sh
# Creates the namespace if it is missing. `duely migrate` adds its search attributes.
set -eu

patiently() {
    for _ in $(seq 60); do
        "$@" && return
        sleep 2
    done
    return 1
}

patiently temporal operator cluster health
temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" ||
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 30d
# The server's cache of its namespaces takes some seconds to learn of a new one.
patiently temporal workflow count --namespace "$TEMPORAL_NAMESPACE"
