# shellcheck shell=bash disable=SC2154
# Sourced. Builds the guest's kernel and disk into $guest, once, from Debian's packages. They are only
# unpacked: kubelet, kube-proxy and containerd never run outside the guest.
rig=$repo/test/node/rig
guest=$cache/guest-$({ echo "$tools"; cat "$rig/build-guest.sh"; find "$rig/guest" -type f | sort | xargs cat; } | sha256sum | cut -c1-8)

link_applets() { # ROOT: links the BusyBox commands that ROOT lacks
  for name in $("$1/bin/busybox" --list); do
    [ -e "$1/bin/$name" ] || [ -L "$1/sbin/$name" ] || ln -s busybox "$1/bin/$name"
  done
}

build_guest() {
  local root=$guest/root
  rm -rf --one-file-system "$guest"
  mkdir -p "$guest"
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Created-By: Packages' 'Origin: Debian' | sort -u |
    unshare --mount --pid --fork --mount-proc mmdebstrap --quiet --variant=extract --skip=chroot/mount \
      --include=linux-image-cloud-amd64,busybox-static,mount,containerd,runc,containernetworking-plugins,iptables \
      bookworm "$root" -
  mv "$root"/boot/vmlinuz-* "$guest/vmlinuz"
  cp "$root/bin/busybox" "$guest/"
  mkdir -p "$root"/{proc,sys,run,var/log,usr/local/bin}
  ln -s /run "$root/var/run"
  for tool in {ip,ip6}tables{,-save,-restore}; do ln -s xtables-nft-multi "$root/usr/sbin/$tool"; done
  "$root/bin/busybox" depmod -b "$root" "$(ls "$root/lib/modules")"
  ln -sf /bin/busybox "$root/sbin/modprobe" # kmod's cannot read BusyBox's index
  link_applets "$root"
  cp "$tools"/bin/{kubelet,kube-proxy} "$root/usr/local/bin/"
  install -m 755 "$rig/guest/init" "$root/init"
  cp -r "$rig/guest/etc" "$root/"
  mke2fs -q -t ext4 -O ^has_journal -T largefile -N 1000000 -E lazy_itable_init=1 -d "$root" "$guest/disk.draft" 64G
  rm -rf --one-file-system "$root"
  mv "$guest/disk.draft" "$guest/disk.img"
}

[ -e "$guest/disk.img" ] || build_guest
