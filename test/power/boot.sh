#!/bin/sh
# PID 1 of the QEMU guest: mounts the disk under test, and runs a plane on it as a user who is not root.
[ $$ = 1 ] || exit 1
set -e
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /tmp
mkdir -p /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
ln -s /proc/self/fd /dev/fd
busybox modprobe virtio_net
ip link set lo up
ip link set eth0 up
ip addr add 10.0.2.15/24 dev eth0
# The harshest that ext4 gets: names reach the disk within a second, and contents only when they are synced or old.
mount -t ext4 -o noauto_da_alloc,commit=1 /dev/vdb /data
[ -e /data/home ] || { chown -R user /data && sync; }
HOME=/data METAPROMPT_CACHE=$(readlink /opt/cache) /usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups \
  node /opt/metaprompt/dist/cli.mjs up --home /data/home --config /data/config.json --host 0.0.0.0 --port 3333 ||
  busybox dmesg | tail -n 5 # says where a signal ended it
