#!/bin/sh
# Runs the tests that drive the real agent programs against a fake model. They get
# an empty environment, a new HOME and a network that holds only loopback, so
# they cannot use a login or reach a real model. Arguments go to "go test".
set -eu
cd "$(dirname "$0")/../../.."
prefix=$PWD/.tools/agents
PATH=$PATH:/usr/sbin:/sbin

for program in go npm unshare ip; do
	if ! command -v "$program" >/dev/null; then
		echo "$program is not on PATH: these tests need Linux with Go, npm, util-linux and iproute2" >&2
		exit 1
	fi
done

isolate=-n
[ "$(id -u)" = 0 ] || isolate=-rn
if ! unshare "$isolate" true; then
	echo "cannot make a network namespace: allow unprivileged user namespaces, or run as root" >&2
	exit 1
fi

# The copy is made last, so an install that failed or is out of date is done again.
if ! cmp -s .ci/tools/agents/package-lock.json "$prefix/installed.json"; then
	mkdir -p "$prefix"
	cp .ci/tools/agents/package.json .ci/tools/agents/package-lock.json "$prefix"
	# This keeps to the lock as "npm ci" does, which would refuse it for lacking other platforms' packages.
	(cd "$prefix" && npm install --no-audit --no-fund)
	cp .ci/tools/agents/package-lock.json "$prefix/installed.json"
fi

# Nothing can be downloaded inside the namespace.
go mod download

# Not under /tmp, which Codex's sandbox leaves writable and where it refuses to keep its helpers.
home=$(mktemp -d /var/tmp/felloe-agents.XXXXXX)
trap 'rm -rf "$home"' EXIT
# Only the packages that have such tests, which saves linking the others.
# shellcheck disable=SC2046
[ $# -gt 0 ] || set -- $(grep -rl '^func TestRealAgent' ./internal | xargs -n 1 dirname | sort -u)

unshare "$isolate" env -i \
	HOME="$home" \
	PATH="$prefix/node_modules/.bin:$(go env GOROOT)/bin:$PATH" \
	GOCACHE="$(go env GOCACHE)" GOMODCACHE="$(go env GOMODCACHE)" GOPROXY=off GOTOOLCHAIN=local \
	GOFLAGS="$(go env GOFLAGS)" CGO_ENABLED="$(go env CGO_ENABLED)" \
	FELLOE_TEST_AGENTS="$prefix/node_modules/.bin" FELLOE_TEST_HOMES="$home" \
	sh -c 'ip link set lo up && exec go test -count=1 -timeout 20m -tags agents -run RealAgent "$@"' sh "$@"
