#!/usr/bin/env bash
# The main job on this machine: an app janks, the agent uploads that moment, and the bundle is shown.
# It records only its own processes and its own loop device, and talks only to 127.0.0.1.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

bin=$PWD/build/bin
kept=build/demo
work=$(mktemp -d /tmp/jankbox-demo.XXXXXX) # Short, since it holds a socket.
export JANKBOX_SOCKET=$work/agent.sock
started=() # Newest first.
disk_pid=

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf 'The demo failed: %s\n' "$*" >&2
  tail -n 5 "$work"/*.log >&2
  exit 1
}

await() { # WHAT COMMAND...
  local deadline=$((SECONDS + 20))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "$1"
    sleep 0.05
  done
}

start() { # NAME COMMAND...
  "${@:2}" >"$work/$1.log" 2>&1 &
  started=("$!" "${started[@]}")
}

order_disk() {
  echo "$1" >&"${DISK[1]}" && read -r -u "${DISK[0]}" _
}

clean_up() {
  trap '' INT TERM HUP PIPE
  set +eu
  for pid in "${started[@]}"; do kill "$pid" 2>/dev/null; done
  # An app that is stuck in a write can only end once the disk has resumed.
  if [[ -n $disk_pid && -n ${DISK[1]:-} ]]; then echo quit >&"${DISK[1]}"; fi
  wait
  rm -rf --one-file-system "$work"
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

start_server() {
  local port
  for _ in {1..5}; do
    port=$((20000 + RANDOM % 10000))
    rm -rf "$work/server"
    "$bin/jankbox-server" init --data "$work/server" --url "https://127.0.0.1:$port" >/dev/null
    start server "$bin/jankbox-server" serve --data "$work/server"
    await "the server said nothing" test -s "$work/server.log"
    if grep -q listening "$work/server.log"; then
      say "The server listens on https://127.0.0.1:$port, with a CA of its own."
      return
    fi
    started=()
  done
  fail "the server did not start"
}

# Sets `device`, or says why there can be none.
make_disk() {
  device=
  if ((EUID != 0)); then
    say "Without root there is no loop device to stall and no kernel tracing, so this shows a CPU jank."
    say "For a disk stall, run: sudo ./run demo"
    return
  fi
  coproc DISK { exec .scripts/stall_disk.sh "$work/rig" 2>"$work/disk.log"; }
  disk_pid=$!
  if read -r -u "${DISK[0]}" device; then
    say "The app's disk is $device, a loop device that can be stalled."
  else
    say "No loop device can be made here ($(tail -n 1 "$work/disk.log")), so this shows a CPU jank."
  fi
}

start_agent() {
  local scope=("--scope.process_tree=$$")
  if [[ -n $device ]]; then scope+=("--scope.devices=$device"); elif ((EUID == 0)); then scope+=(--kernel.enabled=false); fi
  # The threshold is above a busy machine's own hiccups, so that the bundle is of the planted jank.
  start agent "$bin/jankboxd" --config "$work/server/device.conf" "${scope[@]}" --privacy.consent=given \
    --agent.state_dir="$work/state" --agent.instance="jankbox-demo-$$" --trigger.jank=250ms \
    --capture.before=2s --capture.after=1s
  await "the agent did not start" "$bin/jankbox" status
  say "The agent is recording."
}

status_has() { "$bin/jankbox" status --json | grep -Eq "$1"; }

start_server
make_disk
start_agent
start app "$bin/jankbox-example" ${device:+--save "$work/rig/disk/state"}
await "the app did not attach" status_has '"app_count": ?1'
say "The app is drawing at 60 Hz."
sleep 2

if [[ -n $device ]]; then
  say "Stalling its disk for half a second."
  order_disk stall || fail "the disk did not stall"
  sleep 0.5
  order_disk resume || fail "the disk did not resume"
else
  say "Giving one frame half a second of work."
  kill -USR1 "${started[0]}"
fi

await "no bundle reached the server" status_has '"uploaded": ?[1-9]'
rm -rf "$kept"
"$bin/jankbox-server" export --data "$work/server" "$kept" >/dev/null
bundles=("$kept"/*.tar)
say "The agent froze that window, anonymized it and uploaded it. The server's copy is kept:"
say "build/bin/jankbox show ${bundles[0]}"
echo
"$bin/jankbox" show "${bundles[0]}"
page=$PWD/${bundles[0]%.tar}.html
"$bin/jankbox" export "${bundles[0]}" --format html -o "$page"
printf '\nThe verdict and a timeline, to open in a browser:\n%s\n' "$page"
