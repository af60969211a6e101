// A machine whose power can be cut: QEMU, with a disk image that outlasts it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI, TOP, tempFolder } from '../support/cli';

export const PORT = 3333;

export class Guest {
  folder = tempFolder('guest');
  logFile = join(this.folder, 'console.log');

  /** The disk starts with the files of `contents`. */
  constructor(contents) {
    const build = ['-C', join(CLI, '../..'), 'dist', 'package.json'];
    execFileSync('tar', ['-cf', 'app.tar', '--mode=a+rX', ...build, '-C', TOP, 'test/power/boot.sh'], {
      cwd: this.folder,
    });
    execFileSync('mke2fs', ['-q', '-t', 'ext4', '-d', contents, 'data.img', '16G'], { cwd: this.folder });
  }

  /** Resolves once its plane is ready. */
  async boot() {
    const system = process.env.MP_TEST_GUEST;
    const log = openSync(this.logFile, 'a');
    const args = [
      // Emulated by default, since a virtual machine can have a /dev/kvm on which no ordinary kernel boots.
      ...['-accel', process.env.ACCEL ?? 'tcg', '-cpu', 'Nehalem', '-m', '3G'],
      ...['-nodefaults', '-display', 'none', '-no-reboot', '-serial', 'stdio', '-kernel', join(system, 'vmlinuz')],
      ...[
        '-append',
        'root=/dev/nvme0n1 rootwait ro init=/init console=ttyS0 quiet panic=-1 mitigations=off norandmaps',
      ],
      ...['-drive', `file=${system}/system.img,format=raw,if=none,id=root,readonly=on`],
      ...['-device', 'nvme,drive=root,serial=root'],
      ...['-drive', 'file=app.tar,format=raw,if=virtio,readonly=on'],
      // This machine stays up, so its own cache can stand for the guest's disk.
      ...['-drive', 'file=data.img,format=raw,if=virtio,cache=unsafe'],
      ...['-netdev', `user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:${PORT}-:${PORT}`],
      ...['-device', 'virtio-net-pci,netdev=net,romfile='],
    ];
    this.qemu = spawn('qemu-system-x86_64', args, { cwd: this.folder, stdio: ['ignore', log, log] });
    this.ended = once(this.qemu, 'exit');
    while (this.qemu.exitCode === null) {
      const answer = await fetch(`http://127.0.0.1:${PORT}/readyz`, { signal: AbortSignal.timeout(2000) }).catch(
        () => {},
      );
      if (answer?.ok) return;
      await sleep(250);
    }
    throw new Error(`The plane did not start:\n${readFileSync(this.logFile, 'utf8').slice(-4000)}`);
  }

  /** All that the guest's kernel has not written to the disk is lost. */
  async cut() {
    this.qemu?.kill('SIGKILL');
    await this.ended;
  }
}
