#!/bin/busybox sh
# The guest's first process. It sets the machine up, runs /plan, and writes /results to a disk as a tar file.
/bin/busybox mkdir -p /applets /proc /sys /dev /tmp /scratch /overlay /results /etc
/bin/busybox --install -s /applets
export PATH=/bin:/sbin:/applets
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tracefs tracefs /sys/kernel/tracing
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /sys/fs/cgroup/run
chmod 1777 /tmp
ip link set lo up
for module in /modules/*; do insmod "$module"; done
printf 'root:x:0:0::/tmp:/applets/sh\nuser:x:1000:1000::/tmp:/applets/sh\n' >/etc/passwd
printf 'root:x:0:\nuser:x:1000:\n' >/etc/group
# Or the kernel would take slow emulation as a reason to pause sampling.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
# What systemd gives a login.
ulimit -l 8192
ulimit -Hn 524288

# Disks are numbered in no fixed order, so each is found by its serial number.
for name in results scratch none mq-deadline bfq; do
  until serial=$(grep -ls "^$name *$" /sys/block/nvme*/device/serial); do sleep 0.1; done
  disk=$(echo "$serial" | cut -d / -f 4)
  ln -s "$disk" "/dev/$name"
  echo "$name $disk" >>/results/disks
done
for scheduler in none mq-deadline bfq; do
  echo $scheduler >"/sys/block/$(readlink /dev/$scheduler)/queue/scheduler" || poweroff -f
  chmod 666 /dev/$scheduler
done
chmod 666 /sys/devices/system/cpu/cpu1/online
mount -t ext4 /dev/scratch /scratch

# The chmod copies the binary to the upper layer, where it has another inode than the one that stat reports.
mkdir /scratch/lower /scratch/upper /scratch/work
cp /bin/workload /scratch/lower/layered
mount -t overlay -o lowerdir=/scratch/lower,upperdir=/scratch/upper,workdir=/scratch/work overlay /overlay
chmod 555 /overlay/layered
cp /bin/workload /bin/latecomer

# run ACCOUNT USER NAME COMMAND: runs a command in an empty folder on the disk, and keeps what it leaves.
run() {
  kept=/results/$1/$3
  mkdir -p "$kept" /scratch/run
  chown "$2" /scratch/run
  echo "$4" >"$kept/command"
  started=$(date +%s)
  (
    echo 0 >/sys/fs/cgroup/run/cgroup.procs
    exec su "$2" -c "cd /scratch/run && PATH=$PATH && $4"
  ) >"$kept/stdout" 2>"$kept/stderr" </dev/null
  echo $? >"$kept/status"
  echo "ran $1 $3 in $(($(date +%s) - started)) s"
  # A workload that outlived its recorder would add rows to the next recording.
  while left=$(grep . /sys/fs/cgroup/run/cgroup.procs); do kill -KILL $left 2>/dev/null; done
  cp /scratch/run/trace.twl "$kept" 2>/dev/null
  rm -r /scratch/run
}

. /plan
dmesg >/results/dmesg
tar -c -f /dev/results -C /results .
sync
poweroff -f
