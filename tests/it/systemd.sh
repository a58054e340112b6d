# Installs, reloads, restarts and uninstalls the binary $1 as a service, under a private `systemd --user`.
# service.rs runs it in fresh namespaces, where a tmpfs stands in for the cgroup tree.
set -eux
[ $$ = 1 ]
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /sys/fs/cgroup
for group in . init.scope app.slice app.slice/wakelog.service; do
    mkdir -p /sys/fs/cgroup/systemd/$group
    ln -s /dev/null /sys/fs/cgroup/systemd/$group/cgroup.procs
done
export XDG_RUNTIME_DIR=/run/user
mkdir -p -m 700 /run/systemd/system $XDG_RUNTIME_DIR
/lib/systemd/systemd --user &

eventually() { until "$@"; do sleep 0.1; done; }
property() { systemctl --user show --value -p "$1" wakelog; }
has_stored() { wakelog sql --no-sync "SELECT text FROM messages" | grep -w "$1"; }
was_restarted() { [ "$(property NRestarts)" -gt 0 ]; }
has_reloaded() { wakelog status --full | grep 'of 77'; }
eventually test -S $XDG_RUNTIME_DIR/systemd/private

mkdir 'bin 50%h & $X'
ln -s "$1" 'bin 50%h & $X/wakelog'
export PATH=$HOME/'bin 50%h & $X':$PATH CLAUDE_CONFIG_DIR=$SPECIAL_NAME
units=.config/systemd/user
transcript=$SPECIAL_NAME/projects/p/s.jsonl

# The service replaces a background daemon, and installing twice is harmless.
wakelog watch
wakelog service install
wakelog service install --root "codex=$SPECIAL_NAME"
systemctl --user is-enabled wakelog
wakelog status --full | grep "running, pid $(property MainPID),"
wakelog status --full | grep -F "codex   ~/$SPECIAL_NAME,"
cat two >>"$transcript"
eventually has_stored two

mkdir -p .config/wakelog
echo 'watch.max_watches = 77' >.config/wakelog/config.toml
systemctl --user reload wakelog
eventually has_reloaded

mkdir $units/wakelog.service.d
printf '[Service]\nWatchdogSec=3\nRestartSec=0\n' >$units/wakelog.service.d/short-timeouts.conf
wakelog service install
kill -STOP "$(property MainPID)"
cat three >>"$transcript"
eventually was_restarted
eventually has_stored three

wakelog service uninstall
wakelog status --full | grep 'not running'
[ -z "$(find $units -name wakelog.service)" ]
wakelog service uninstall | grep 'not installed'
