#!/bin/bash
# Builds the guest's kernel and read-only system disk, once, and prints their folder. Debian's packages are only
# unpacked. Node and the plane's programs are this machine's own.
set -euo pipefail
repo=$(cd "$(dirname "$0")/../.." && pwd)
tools=$(node "$repo/dist/cli.mjs" install-tools)
cache=$HOME/.cache/metaprompt-test
guest=$cache/power-$({ echo "$tools"; node --version; cat "$0" "$repo/package-lock.json"; } | sha256sum | cut -c1-8)
echo "$guest"
[ ! -e "$guest/system.img" ] || exit 0

root=$guest/root
rm -rf --one-file-system "$cache"/power-*
mkdir -p "$guest"
# shellcheck disable=SC2016
apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Created-By: Packages' 'Origin: Debian' | sort -u |
  unshare --mount --pid --fork --mount-proc mmdebstrap --quiet --variant=extract --skip=chroot/mount \
    --include=linux-image-cloud-amd64,busybox-static,bash,dash,coreutils,findutils,grep,sed,tar,gzip,util-linux,git,libstdc++6 \
    bookworm "$root" - >&2
mv "$root"/boot/vmlinuz-* "$guest/vmlinuz"
"$root/bin/busybox" depmod -b "$root" "$(ls "$root/lib/modules")"
for name in $("$root/bin/busybox" --list); do
  [ -e "$root/bin/$name" ] || [ -L "$root/bin/$name" ] || [ -e "$root/usr/bin/$name" ] || ln -s busybox "$root/bin/$name"
done
mkdir -p "$root"/{proc,sys,run,tmp,data,opt/metaprompt,opt/node_modules,usr/local/bin} "$root$(dirname "$tools")"
echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
printf 'root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/data:/bin/sh\n' >"$root/etc/passwd"
install "$(node -p process.execPath)" "$root/usr/local/bin/node"
# At the same path, which conda's programs have built in.
cp -a "$tools" "$root$tools"
ln -s "$(dirname "$tools")" "$root/opt/cache"
(cd "$repo" && node -p 'Object.entries(require("./package-lock.json").packages).flatMap(([path, { dev }]) => path && !dev && fs.existsSync(path) ? path : []).join("\n")' |
  tar -c --exclude='*.map' --exclude=sdk-core -T -) | tar -xC "$root/opt"
chmod -R a+rX "$root"
# shellcheck disable=SC2016
printf '#!/bin/sh\n[ $$ = 1 ] || exit 1\nmount -t devtmpfs devtmpfs /dev\nmount -t tmpfs tmpfs /opt/metaprompt\nbusybox modprobe -a virtio_pci virtio_blk\ntar -xf /dev/vda -C /opt/metaprompt\nexec sh /opt/metaprompt/test/power/boot.sh\n' >"$root/init"
chmod 755 "$root/init"
mke2fs -q -t ext4 -O ^has_journal -d "$root" "$guest/system.draft" 4G >&2
rm -rf --one-file-system "$root"
mv "$guest/system.draft" "$guest/system.img"
