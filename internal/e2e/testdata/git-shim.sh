#!/bin/sh
# Stands in for git, through a link in a folder that leads one program's PATH.
# A file there named before-COMMAND or after-COMMAND is a trap, which kills that program once.
# One named hold-COMMAND makes that command wait for the test.
here=${0%/*}
PATH=${PATH#*:}
exec 9>"$here/../alive"

spring() {
	[ -e "$here/$1" ] && read -r program <"$here/pid" && [ "$program" = "$PPID" ] &&
		rm "$here/$1" 2>/dev/null && echo "$1" >>"$here/sprung" && kill -9 "$program"
}

for command; do
	case $command in -* | *=*) ;; *) break ;; esac
done
[ ! -e "$here/hold-$command" ] || (. "$E2E/verbs.sh" && hold "$command")
spring "before-$command" && exit 1
[ -e "$here/after-$command" ] || exec git "$@"
git "$@"
status=$?
spring "after-$command"
exit $status
