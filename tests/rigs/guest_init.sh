#!/bin/busybox sh
# The guest's first process. It ends as a shell that takes its commands from the host.
# shellcheck shell=dash
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mkdir -p /proc /sys /dev /tmp /run /disk
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tracefs tracefs /sys/kernel/tracing
for module in /modules/*; do
  case $module in
    # insmod does not take options from the kernel's command line.
    *ramoops.ko) grep -o 'ramoops\.[^ ]*' /proc/cmdline | cut -d . -f 2 | xargs insmod "$module" ;;
    *) insmod "$module" ;;
  esac
done

until [ -e /dev/vda ] && [ -e /sys/class/net/eth0 ] && ls /dev/vport*p1 2>/dev/null; do sleep 0.1; done
mount -t ext4 /dev/vda /disk
ip link set lo up
ip address add 10.0.2.15/24 dev eth0
ip link set eth0 up
# Dirty pages wait for a sync, however slowly the guest runs.
echo 0 >/proc/sys/vm/dirty_writeback_centisecs

exec 0<>"$(ls /dev/vport*p1)" 1>&0
echo ready
exec sh
