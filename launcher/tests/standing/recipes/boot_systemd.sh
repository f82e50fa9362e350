#!/bin/sh
# Runs systemd as PID 1 of a container whose only service is the unit in examples/standing.
# Usage, in new PID, mount, cgroup, UTS, IPC and network namespaces:
#     boot_systemd.sh ID SHARED_DIRECTORY UNIT_FILE KEY_FILE LAUNCHER
set -eu
id=$1 shared_directory=$2 unit_file=$3 key_file=$4 launcher=$5
umask 022
hostname "$id"

# The container can write only to its own tmpfs, its own cgroup and the shared directory.
root=$shared_directory/root-$id
mkdir "$root"
mount -t tmpfs -o mode=755 tmpfs "$root"
cd "$root"
mkdir -p dev etc/ringleader proc run srv/shared sys tmp usr var/lib var/tmp old-root
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
mount --bind -o ro /usr usr
mount --bind "$shared_directory" srv/shared
mount -t proc -o ro proc proc
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
for device in null zero urandom; do
    touch dev/$device
    mount --bind /dev/$device dev/$device
done

mount -t tmpfs -o mode=755 tmpfs usr/local
install -D "$launcher" usr/local/bin/launcher
install "$shared_directory/my-service" usr/local/bin/
install -m 644 "$shared_directory/ring.txt" etc/ringleader/
install -m 600 "$key_file" etc/ringleader/ring.key
install -m 644 "$shared_directory/resolv.conf" "$shared_directory/nsswitch.conf" etc/
echo root:x:0:0::/:/bin/sh >etc/passwd
echo root:x:0: >etc/group

units=etc/systemd/system
install -D -m 644 "$unit_file" $units/ringleader.service
install -D -m 644 "$shared_directory/override.conf" $units/ringleader.service.d/override.conf
for target in sysinit basic network-online; do
    printf '[Unit]\nDefaultDependencies=no\n' >$units/$target.target
done

pivot_root . old-root
umount --lazy /old-root
# systemd leaves this to the container manager. LoadCredential= depends on it.
mount --make-rshared /
# The paths replace the defaults, so that no unit or generator of this machine runs.
exec setpriv --bounding-set -sys_boot,-sys_module,-sys_rawio,-sys_time,-syslog,-mknod,-net_admin \
    env -i container=test SYSTEMD_UNIT_PATH=/$units SYSTEMD_GENERATOR_PATH=/none \
    SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/none /lib/systemd/systemd --unit=ringleader.service
