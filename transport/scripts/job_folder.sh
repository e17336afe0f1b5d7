#!/bin/sh
# Makes the folder for a connection's jobs, and prints its path and the boot id.
# Argument: an id that is used only once, so that a request that lags cannot bring back a folder that was removed.

# In memory where we may, since a job's stdin can hold secrets.
folder=/tmp/yurtfleet-job-$1
[ ! -w /run ] || folder=/run/yurtfleet-job-$1
read -r boot </proc/sys/kernel/random/boot_id || exit
echo "$folder $boot"
exec mkdir -m 700 "$folder"
