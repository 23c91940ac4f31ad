#!/usr/bin/env bash
# A real block device whose writes can be stalled. Needs root.
#
#   stall_disk.sh FOLDER [MiB]
#
#   FOLDER/disk (ext4) -> loop device -> an image on FOLDER/backing (ext4) -> loop device -> FOLDER/backing.img
#
# Freezing the backing filesystem holds the upper device's writes between their issue and their completion.
# Reads pass. It prints the device's name, then obeys the lines "stall" and "resume", answering each with
# "ok". It takes everything down when its input ends, so nothing outlives a caller that is killed.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

folder=$(realpath -m "${1:?usage: stall_disk.sh FOLDER [MiB]}")
mebibytes=${2:-64}

make_filesystem() { # IMAGE MiB MOUNT_POINT
  truncate -s "$2M" "$1"
  # Initialized now, so that no kernel thread writes to it later.
  mkfs.ext4 -q -F -b 4096 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 "$1" >&2
  mkdir "$3"
  mount -o loop,noatime "$1" "$3"
}

# fsfreeze acts on whichever filesystem holds its path, so the path must be proven to be our own mount.
freeze_backing() { # --freeze | --unfreeze
  [[ -f $folder/backing/disk.img && $(stat -c %d "$folder/backing") != $(stat -c %d "$folder") ]] &&
    fsfreeze "$1" "$folder/backing"
}

unmount() {
  for _ in {1..50}; do
    mountpoint -q "$1" || break
    umount "$1" 2>/dev/null || sleep 0.1
  done
  if mountpoint -q "$1"; then umount --lazy "$1"; fi
  [[ ! -d $1 ]] || rmdir "$1"
}

take_down() {
  set +e
  freeze_backing --unfreeze 2>/dev/null
  unmount "$folder/disk"
  unmount "$folder/backing"
  rm -f "$folder/backing.img"
  rmdir "$folder"
}

mkdir "$folder"
# Ctrl-C reaches the whole process group, but the caller must stop its users of the disk first.
trap '' INT HUP
trap take_down EXIT
make_filesystem "$folder/backing.img" $((mebibytes * 5 / 4 + 32)) "$folder/backing"
make_filesystem "$folder/backing/disk.img" "$mebibytes" "$folder/disk"
basename "$(findmnt --noheadings --output SOURCE --mountpoint "$folder/disk")"

while read -r order; do
  case $order in
  stall) freeze_backing --freeze ;;
  resume) freeze_backing --unfreeze ;;
  *) exit 2 ;;
  esac
  echo ok
done
