# shellcheck shell=bash disable=SC2154
# Sourced by with-cluster.sh, inside its namespaces: starts a real node in a QEMU guest.
. "$repo/test/node/rig/build-images.sh"

identity kubelet /O=system:nodes/CN=system:node:guest IP:10.99.0.2
identity proxy /CN=system:kube-proxy
tar -C "$run" -cf "$run/credentials.tar" ca.crt kubelet.crt kubelet.key kubelet.conf proxy.conf

ip tuntap add tap0 mode tap
ip link set tap0 up
ip route add 10.99.0.2 dev tap0 src "$HOST_IP"
ip route add 10.244.0.0/24 via 10.99.0.2 src "$HOST_IP" # pods
ip route add 10.96.0.0/16 via 10.99.0.2 src "$HOST_IP"  # Services

devices=()
for file in credentials images; do devices+=(-drive "file=$run/$file.tar,format=raw,if=virtio,readonly=on"); done
for log in console containerd kubelet kube-proxy; do devices+=(-serial "file:$run/$log.log"); done
# NVMe and ext4 are built into Debian's cloud kernel, so no initrd is needed. snapshot=on discards writes.
# On a busy machine the kernel takes its timer for broken and hangs, unless told not to check.
# On QEMU's default processor model, or with a thread for each processor, Node has died of illegal instructions.
TMPDIR=$run qemu-system-x86_64 -accel tcg,thread=single -cpu Nehalem -smp 2 -m 4G \
  -nodefaults -display none -no-reboot -kernel "$guest/vmlinuz" \
  -append 'root=/dev/nvme0n1 rootwait rw init=/init console=ttyS0 quiet panic=-1 no_timer_check mitigations=off norandmaps k8s_test_guest=yes' \
  -drive "file=$guest/disk.img,format=raw,if=none,id=root,snapshot=on" -device nvme,drive=root,serial=root \
  -netdev tap,id=net,ifname=tap0,script=no,downscript=no -device virtio-net-pci,netdev=net,romfile= \
  "${devices[@]}" &>"$run/qemu.log" &

await_guest() {
  printf '. {\n bind %s\n kubernetes cluster.local {\n  kubeconfig %s test\n }\n}\n' "$HOST_IP" "$KUBECONFIG" >"$run/Corefile"
  coredns -conf "$run/Corefile" &>"$run/coredns.log" &
  await "images" 2400 grep -q 'guest: images imported' "$run/console.log"
  await "node" 300 kubectl wait node/guest --for condition=Ready --timeout 60s
  await "Services" 120 curl -fsm 1 --cacert "$run/ca.crt" https://10.96.0.1/readyz
}
