# shellcheck shell=bash
# A runner for tests written in shell: each is a function named test_*.

# expect_text TEXT COMMAND...: the command succeeds and prints the text.
expect_text() {
  local output
  output=$("${@:2}" 2>&1) || die "'${*:2}' failed: $output"
  [[ $output == *"$1"* ]] || die "'${*:2}' does not say '$1': $output"
}

# expect_failure TEXT COMMAND...: the command fails and prints the text.
expect_failure() {
  local output
  ! output=$("${@:2}" 2>&1) || die "'${*:2}' succeeded: $output"
  [[ $output == *"$1"* ]] || die "'${*:2}' does not say '$1': $output"
}

# Runs every test in a subshell, with after_each between them, and shows the output of those that fail.
run_tests() {
  local name output status passed=0 failed=0
  for name in $(compgen -A function test_); do
    # Inside an `if` or before `||`, bash would ignore the test's `set -e`.
    set +e
    output=$(
      set -e
      exec 2>&1
      trap 'echo "failed: $BASH_COMMAND"' ERR
      "$name"
    )
    status=$?
    set -e
    after_each
    if ((status == 0)); then
      echo "ok      ${name#test_}"
      passed=$((passed + 1))
    else
      printf 'FAILED  %s\n%s\n' "${name#test_}" "$output"
      failed=$((failed + 1))
    fi
  done
  echo "$passed passed, $failed failed"
  ((passed > 0 && failed == 0))
}
