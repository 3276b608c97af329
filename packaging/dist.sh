#!/bin/sh
# Builds an archive for each platform, and a file with their checksums. "make dist" calls this.
set -eu
if [ $# -lt 3 ]; then
	echo "usage: $0 FOLDER VERSION OS/ARCH..." >&2
	exit 2
fi
out=$1 version=$2
shift 2
case $version in
'' | *[!A-Za-z0-9._+-]*)
	echo "\"$version\" cannot be a version: give one, as in \"make dist VERSION=v1.2.0\"" >&2
	exit 2
	;;
esac

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' INT TERM
for platform; do
	case $platform in
	linux/*) services=systemd ;;
	darwin/*) services=launchd ;;
	*)
		echo "\"$platform\" is no platform of Felloe: give linux/ARCH or darwin/ARCH" >&2
		exit 2
		;;
	esac
	name=felloe_${version}_${platform%/*}_${platform#*/}
	echo "building $name"
	mkdir -p "$stage/$name/packaging"
	# shellcheck disable=SC2086
	GOOS=${platform%/*} GOARCH=${platform#*/} go build ${BUILD_FLAGS:-} \
		-ldflags "-s -w -X github.com/felloe-hq/felloe/internal/cli.release=$version" -o "$stage/$name/" ./cmd/...
	cp -R README.md CHANGELOG.md CONTRIBUTING.md docs proto "$stage/$name"
	cp -R "packaging/$services" "$stage/$name/packaging"
	# Otherwise the tar of macOS adds a file for each file's attributes.
	COPYFILE_DISABLE=1 tar -czf "$stage/$name.tar.gz" -C "$stage" "$name"
done
# Linux may lack Perl's shasum, and macOS sha256sum.
checksum() { if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi; }
(cd "$stage" && checksum -- *.tar.gz >SHA256SUMS)
mkdir -p "$out"
mv "$stage"/*.tar.gz "$stage/SHA256SUMS" "$out"
cat "$out/SHA256SUMS"
