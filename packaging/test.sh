#!/bin/sh
# Installs the programs outside the checkout, from an archive and with "go install", and has
# each pair run a plan in another repository. "make test-install" calls this. It uses no network.
set -eu
module=github.com/felloe-hq/felloe
version=v0.0.1-test
scratch=$(mktemp -d)
servers=
stop_servers() {
	for pid in $servers; do
		kill "$pid" || true
		wait "$pid" || true
	done
	servers=
}
trap 'stop_servers; rm -rf "$scratch"' EXIT
trap 'exit 1' INT TERM

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

# Git, and the installed programs, see nothing of whoever runs this.
mkdir "$scratch/home"
cat >"$scratch/home/.gitconfig" <<END
[user]
	name = Tester
	email = tester@example.com
[url "file://$scratch/source.git"]
	insteadOf = https://$module
END
tools=$(dirname "$(command -v git)"):/usr/bin:/bin
clean() { exec env -i HOME="$scratch/home" PATH="$tools" GIT_CONFIG_NOSYSTEM=1 "$@"; }
alone() { (clean "$@"); }

install_from_archive() {
	make --no-print-directory dist DIST="$scratch/dist" VERSION=$version PLATFORMS="$(go env GOOS)/$(go env GOARCH)"
	(cd "$scratch/dist" && shasum -a 256 -c SHA256SUMS)
	mkdir "$1"
	tar -xzf "$scratch"/dist/*.tar.gz -C "$1" --strip-components 1
	[ -f "$1/proto/felloe/v1/task.proto" ] || fail "the archive lacks the reference of the API"
}

install_with_go() {
	alone git init --quiet --bare "$scratch/source.git"
	for step in "add --all" "commit --quiet --message Release" "tag $version"; do
		# shellcheck disable=SC2086
		alone git --git-dir "$scratch/source.git" --work-tree . $step
	done
	# The module cache serves as the proxy for what Felloe needs, and is not written to.
	# shellcheck disable=SC2086
	alone GOBIN="$1" GOMODCACHE="$scratch/modules" GOFLAGS=-modcacherw GOCACHE="$(go env GOCACHE)" CGO_ENABLED="$(go env CGO_ENABLED)" \
		GOPROXY="file://$(go env GOMODCACHE)/cache/download" GONOPROXY=$module GOSUMDB=off GOTOOLCHAIN=local GIT_ALLOW_PROTOCOL=file \
		"$(go env GOROOT)/bin/go" install ${BUILD_FLAGS:-} -ldflags '-s -w' "$module/cmd/...@$version"
}

cat >"$scratch/agent.sh" <<'END'
case $FELLOE_JOB in
implement) echo hello >greeting.txt && echo '{"status": "done"}' ;;
review) echo '{"specCompliant": true, "qualityApproved": true, "findings": []}' ;;
final) sed -n 's/.*\("id": "[^"]*"\).*/{"criteria": [{\1, "met": true, "evidence": "seen"}]}/p' "$FELLOE_CRITERIA" ;;
esac >"$FELLOE_RESULT"
END

# run_plan FOLDER runs a plan in a new repository, on the hub and the worker that are installed there.
run_plan() {
	for program in hub worker; do
		alone "$1/$program" --version | grep -F $version || fail "$1/$program is not version $version"
	done
	work=$1.work
	mkdir -p "$work/project"
	cd "$work/project"
	echo '{"tasks": [{"title": "Greet"}]}' >task-manifest.json
	alone git init --quiet
	alone git add --all
	alone git commit --quiet --message Plan

	mkfifo "$work/said"
	clean "$1/hub" serve --data "$work/hub" --listen 127.0.0.1:0 2>"$work/said" &
	servers=$!
	grep -m 1 'listening on' <"$work/said" || fail "the hub did not start"
	token=$(alone "$1/hub" token create --data "$work/hub" --name fleet --role worker)
	clean FELLOE_TOKEN="$token" "$1/worker" run --data "$work/worker" --agent-cmd "sh '$scratch/agent.sh'" &
	servers="$! $servers"
	alone FELLOE_TOKEN="$(cat "$work/hub/admin.token")" "$1/hub" run task-manifest.json --branch result --check 'test -s task-manifest.json' --timeout 2m
	[ "$(alone git show result:greeting.txt)" = hello ] || fail "the result branch lacks the agent's work"
	stop_servers
	cd "$OLDPWD"
}

# Asking for help parses a command's flags, and starts nothing.
check_units() {
	sed -n 's|^ExecStart=/usr/local/bin/\([^$]*\).*|\1|p' packaging/systemd/*.service >"$scratch/commands"
	[ "$(wc -l <"$scratch/commands")" -eq 2 ] || fail "the units do not start the two programs"
	while read -r program arguments; do
		# shellcheck disable=SC2086
		alone "$1/$program" $arguments --help >/dev/null || fail "a unit gives $program flags that it does not take"
	done <"$scratch/commands"
}

# Otherwise go leaves a child that writes to HOME after the test.
alone "$(go env GOROOT)/bin/go" telemetry off
for method in install_from_archive install_with_go; do
	printf '\n== %s\n' $method
	$method "$scratch/$method"
	run_plan "$scratch/$method"
	check_units "$scratch/$method"
done
echo PASS
