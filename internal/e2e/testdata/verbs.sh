# What a scripted agent or check can do. $E2E is the test's scratch folder.
set -eu

# record keeps what this call was given, for the test to read.
record() {
	call=$(mktemp -d "$E2E/call.XXXXXX")
	cat >"$call/prompt"
	cp "$FELLOE_BRIEF" "$FELLOE_FINDINGS" "$FELLOE_CRITERIA" "$FELLOE_ALARMS" ${FELLOE_DIFF:+"$FELLOE_DIFF"} "$call"
	export -p >"$call/env"
	pwd -P >"$call/directory"
	printf '%s\n' * >"$call/files"
	printf '%s\t%s\t%s\t%s\t%s\n' "$FELLOE_JOB:$FELLOE_TASK" "$FELLOE_ROUND" "$FELLOE_TIER" "${WORKER:-}" "$call" >>"$E2E/calls"
}

# first NAME succeeds once in a test.
first() { mkdir "$E2E/first-$1" 2>/dev/null; }

# hold NAME waits, the first time only, until the test releases it.
hold() {
	first "hold-$1" || return 0
	mkfifo "$E2E/hold-$1.in" "$E2E/hold-$1.out" 2>/dev/null || true
	cat <"$E2E/hold-$1.in" >"$E2E/hold-$1.out"
}

# result JSON hands in any result.
result() { printf '%s\n' "$1" >"$FELLOE_RESULT"; }

# work adds a line to the task's own file.
work() { echo "$FELLOE_JOB $FELLOE_TASK round $FELLOE_ROUND" >>"task-$FELLOE_TASK.txt"; }

# report STATUS [CONCERNS]
report() { result "{\"status\": \"$1\", \"concerns\": \"${2:-}\"}"; }

# rulings BOOL is the member of a result that rules on every alarm.
rulings() { echo "\"rulings\": [$(each "$FELLOE_ALARMS" "\"accepted\": $1, \"reason\": \"ruled by script\"")]"; }

# approve [BOOL] passes a review, and accepts or rejects every alarm.
approve() { result "{\"specCompliant\": true, \"qualityApproved\": true, \"findings\": [], $(rulings "${1:-true}")}"; }

# reject ID DESCRIPTION [LOAD_BEARING]
reject() {
	result "{\"specCompliant\": false, \"qualityApproved\": false, \"findings\": [
		{\"id\": \"$1\", \"severity\": \"important\", \"description\": \"$2\", \"isLoadBearing\": ${3:-true}}]}"
}

# each FILE FIELDS lists the ids in a file of the protocol, each as an object with more fields.
each() { sed -n "s/^ *\(\"id\": \".*\"\),\$/{\1, $2}/p" "$1" | paste -s -d , -; }

# addressed BOOL [BOOL] marks every open finding, and accepts or rejects every alarm.
addressed() { result "{$(rulings "${2:-true}"), \"findings\": [$(each "$FELLOE_FINDINGS" "\"addressed\": $1")]}"; }

# met BOOL rules on every criterion.
met() { result "{\"summary\": \"Judged.\", \"criteria\": [$(each "$FELLOE_CRITERIA" "\"met\": $1, \"evidence\": \"seen\"")]}"; }

# behave does the job well.
behave() {
	case $FELLOE_JOB in
	implement | fix) work && report done ;;
	review) approve ;;
	rereview) addressed true ;;
	final) met true ;;
	esac
}
