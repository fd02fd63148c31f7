#!/usr/bin/env bash
# Build the image without a Docker engine or a registry, start it, and upload a scan to it.
# Run as root on Debian with buildah, debootstrap, curl and unzip. Arguments go to `buildah build`.
set -euo pipefail
cd "$(dirname "$0")/.."
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs
work=$(mktemp -d)
chmod 755 "$work"
base=localhost/swarmseg-base

if ! buildah inspect --type image $base >/dev/null 2>&1; then
    debootstrap --variant=minbase bookworm "$work/root" >/dev/null
    empty=$(buildah from scratch)
    buildah add --quiet "$empty" "$work/root" /
    buildah commit --quiet --rm "$empty" $base
fi
buildah build --format docker --build-arg BASE=$base --tag localhost/swarmseg "$@" .

container=$(buildah from --pull-never localhost/swarmseg)
install -d -m 777 "$work/data"
inside() { buildah run --volume "$work/data:/mnt" --workingdir /mnt --env SWARMSEG_TOKEN=trial --env SWARMSEG_HOST=127.0.0.1 "$container" -- "$@"; }
finish() { pkill -u 10001 -f "swarmseg serve" || true; wait; buildah rm "$container" >/dev/null; rm -rf "$work"; }
trap finish EXIT

inside swarmseg simulate -o scans --bees 200
buildah run --user 1234 --volume "$work/data:/mnt" --workingdir /mnt "$container" -- swarmseg train scans/swarm-0.tif -o model --steps 3
inside swarmseg serve &
health=$(buildah inspect --type image --format '{{index .Docker.Config.Healthcheck.Test 3}}' localhost/swarmseg)
curl -fsS --retry 60 --retry-connrefused --retry-delay 1 http://127.0.0.1:8000/healthz 2>/dev/null
inside python -c "$health"
curl -fsS -H "Authorization: Bearer trial" -F file=@"$work/data/scans/swarm-0.tif" -o "$work/results.zip" http://127.0.0.1:8000/segment
unzip -p "$work/results.zip" summary.json
inside id
