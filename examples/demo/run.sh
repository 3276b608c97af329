#!/bin/sh
# Copies the example project to a temporary repository and runs its OpenSpec
# change through a real hub and worker. "make demo" calls this.
set -eu
if [ $# -lt 1 ] || [ $# -gt 2 ] || [ ! -x "$1" ]; then
	echo "usage: $0 PATH_TO_HUB [AGENT]; \"make demo\" builds the hub and runs this" >&2
	exit 2
fi
hub=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
agent=${2:-}
demo=$(cd "$(dirname "$0")" && pwd)
change=split-bills
branch=felloe/$change

# The demo is no business of a hub that you use, or of a repository that you are in.
# shellcheck disable=SC2046
unset FELLOE_TOKEN $(git rev-parse --local-env-vars)
folder=$(mktemp -d "${TMPDIR:-/tmp}/felloe-demo.XXXXXX")
export XDG_STATE_HOME="$folder/state"
cp -R "$demo/project" "$folder/bill"
cd "$folder/bill"
git init --quiet --template= --initial-branch=main
git config user.name "Felloe Demo"
git config user.email demo@example.com
git config commit.gpgSign false
git add --all
git commit --quiet --no-verify --message "Add up a bill"

if [ -n "$agent" ]; then
	set -- --agent "$agent"
else
	echo "The agent is a scripted stand-in; \"make demo AGENT=claude\" uses a real one."
	set -- --agent-cmd "sh $(git rev-parse --sq-quote "$demo/agent.sh")"
fi
printf '\n$ hub run openspec/changes/%s\n' "$change"
"$hub" run "openspec/changes/$change" --data "$folder/hub" "$@"

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}
show cat ".felloe/$change/progress.md"
show git --no-pager log --oneline "$branch"
show git --no-pager diff --stat main "$branch"

cat <<END

Everything is in $folder, which you can delete. To look around:
  cd $folder/bill
  cat .felloe/$change/report.md    # beside it: the briefs, reports and reviews
  $hub status --data ../hub
  git switch $branch && go run . -people 3 -tip 10 60 40
END
